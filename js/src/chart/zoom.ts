import type { Range } from "../snapshot";
import type { View } from "../view";
import type { Chart } from "./chart";

const MIN_DRAG_PIXELS = 8;
const MIN_ZOOM_STEPS = 4;

/** Zoom in on a drag, or on + about `focus()`; zoom out on - or a double click. */
export function enableZoom(view: View, chart: Chart, focus: () => number | undefined): void {
  const selection = chart.overlay.append("rect").attr("class", "gp-selection");
  const offset = (event: PointerEvent) => event.clientX - chart.corner[0];
  let start: number | undefined;

  function zoom([from, to]: Range) {
    const axis = view.getAxis();
    if (!axis || !view.canZoom) return;
    const widening = Math.max(MIN_ZOOM_STEPS * axis.quantum - (to - from), 0) / 2;
    const [low, high] = axis.domain;
    const window: Range = [Math.max(from - widening, low), Math.min(to + widening, high)];
    const isWhole = window[0] === low && window[1] === high;
    if (window[0] < window[1]) view.updateSelection({ window: isWhole ? undefined : window });
  }
  function stretch(event: PointerEvent): Range | undefined {
    if (start === undefined || Math.abs(offset(event) - start) < MIN_DRAG_PIXELS) return undefined;
    return [Math.min(start, offset(event)), Math.max(start, offset(event))];
  }
  function release() {
    start = undefined;
    selection.attr("width", 0);
  }

  chart.node.addEventListener("pointerdown", (event) => {
    if (event.button !== 0 || !view.canZoom) return;
    start = offset(event);
    chart.node.setPointerCapture(event.pointerId);
  });
  chart.node.addEventListener("pointermove", (event) => {
    const [left, right] = stretch(event) ?? [0, 0];
    selection.attr("x", left).attr("height", "100%");
    selection.attr("width", right - left);
  });
  chart.node.addEventListener("pointerup", (event) => {
    const pixels = stretch(event);
    release();
    if (pixels && chart.plot) zoom(pixels.map(chart.plot.x.invert) as Range);
  });
  chart.node.addEventListener("pointercancel", release);
  chart.node.addEventListener("dblclick", () => view.updateSelection({ window: undefined }));
  chart.node.addEventListener("keydown", (event) => {
    const factor = { "+": 1 / 3, "-": 3 }[event.key];
    const domain = view.getZoomedAxis()?.domain;
    if (!factor || !domain || event.ctrlKey || event.metaKey) return;
    const centre = focus() ?? (domain[0] + domain[1]) / 2;
    zoom(domain.map((end) => centre + factor * (end - centre)) as Range);
  });
}
