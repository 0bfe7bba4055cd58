import { max } from "d3-array";
import { create, type Selection } from "d3-selection";
import { createElement } from "../dom";
import { truncateMiddle } from "../names";
import { type AxisScale, CHARACTER_WIDTH, toPixels } from "./scales";

export type Layer = Selection<SVGGElement, undefined, null, undefined>;

const MAX_LEFT_MARGIN = 80;

/** The drawing area of a chart, in pixels from its top left corner. */
export interface Plot {
  layer: Layer;
  x: ReturnType<typeof toPixels>;
  y: ReturnType<typeof toPixels>;
  width: number;
  height: number;
}

/** An SVG that fills its box, with axes, redrawn whole. */
export class Chart {
  readonly node: HTMLElement;
  private readonly svg = create("svg");
  private readonly axes = this.svg.append("g");
  /** A nested SVG clips its content without needing a page-wide id. */
  readonly area = this.svg.append("svg").attr("class", "gp-area");
  private readonly marks = this.area.append("g");
  /** Above the marks, and kept between redraws. */
  readonly overlay: Layer = this.area.append("g");
  /** The most recently drawn plot. */
  plot?: Plot;
  private origin = [0, 0];

  constructor(name: string) {
    this.node = createElement("div", "gp-chart", this.svg.node() as SVGSVGElement);
    this.node.dataset.chart = name;
    this.node.role = "img";
  }

  get size(): [number, number] {
    return [this.node.clientWidth, this.node.clientHeight];
  }

  /** The top left corner of the plot, in viewport coordinates. */
  get corner(): [number, number] {
    const box = this.node.getBoundingClientRect();
    return [box.left + this.origin[0], box.top + this.origin[1]];
  }

  /** Clear the chart and draw its axes. `aspect` fixes the plot's width over its height. */
  drawAxes(description: string, horizontal: AxisScale, vertical: AxisScale, aspect?: number): Plot {
    const [outerWidth, outerHeight] = this.size;
    const top = 6;
    const maxHeight = aspect ? (outerWidth - MAX_LEFT_MARGIN) / aspect : Infinity;
    const height = Math.max(
      Math.min(outerHeight - top - (horizontal.label ? 36 : 19), maxHeight),
      1,
    );
    const yTicks = vertical.ticks(height, height < 120 ? 24 : 42);
    const longest = max(yTicks, (tick) => tick.text.length) ?? 0;
    const margin = Math.ceil(longest * CHARACTER_WIDTH) + (vertical.label ? 26 : longest ? 8 : 0);
    const width = Math.max(Math.min(outerWidth - margin - 2, height * (aspect ?? Infinity)), 1);
    const left = Math.round((outerWidth + margin - 2 - width) / 2);
    const x = toPixels(horizontal, [0, width]);
    const y = toPixels(vertical, [height, 0]);

    this.node.ariaLabel = description;
    this.origin = [left, top];
    this.area.attr("x", left).attr("y", top).attr("width", width).attr("height", height);
    this.marks.selectChildren().remove();
    const axes = this.axes.attr("transform", `translate(${left},${top})`);
    axes.selectChildren().remove();
    const write = (text: string, className: string, atX: number, atY: number) =>
      axes.append("text").attr("class", className).attr("x", atX).attr("y", atY).text(text);

    let grid = "";
    let ceiling = Infinity;
    for (const tick of yTicks) {
      const at = Math.round(y(tick.value)) + 0.5;
      if (at > ceiling) continue;
      ceiling = at - 13;
      grid += `M0,${at}H${width}`;
      write(tick.text, "gp-tick-up", -6, at + 3.5);
    }
    let base = `M0,${height + 0.5}H${width}`;
    let occupied = -left;
    for (const tick of horizontal.ticks(width, width < 300 ? 56 : 80)) {
      const at = Math.round(x(tick.value)) + 0.5;
      const half = (tick.text.length * CHARACTER_WIDTH) / 2;
      const centre = Math.min(Math.max(at, half - left), width + 2 - half);
      base += `M${at},${height}v4`;
      if (centre - half < occupied) continue;
      occupied = centre + half + 6;
      write(tick.text, "gp-tick", centre, height + 16);
    }
    axes.append("path").attr("class", "gp-gridlines").attr("d", grid);
    axes.append("path").attr("class", "gp-baseline").attr("d", base);
    const fitted = (text: string, pixels: number) => truncateMiddle(text, Math.floor(pixels / 6));
    if (horizontal.label)
      write(fitted(horizontal.label, width), "gp-label", width / 2, height + 32);
    if (vertical.label) {
      const label = write(fitted(vertical.label, height), "gp-label", -height / 2, 11 - margin);
      label.attr("transform", "rotate(-90)");
    }
    this.plot = { layer: this.marks, x, y, width, height };
    return this.plot;
  }
}
