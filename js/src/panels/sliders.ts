import { createChangeDetector, createElement, setText } from "../dom";
import { formatPosition } from "../format";
import { truncateDistinct } from "../names";
import type { Axis } from "../snapshot";
import type { View } from "../view";

const DEFAULT_SLIDER_STEPS = 200;
/** Up to this count, a slider has one step per integer or day. */
const MAX_SLIDER_STEPS = 4000;
const NAME_CHARACTERS = 12;

/** Round `value` to the nearest multiple of `step` inside `span`. */
function findNearest({ origin, step, span }: Axis, value: number): number {
  const [low, high] = span.map((end) => (end - origin) / step);
  const steps = Math.round((value - origin) / step);
  return origin + step * Math.min(Math.max(steps, Math.ceil(low - 1e-4)), Math.floor(high + 1e-4));
}

function createSlider(view: View, axis: Axis, shownName: string) {
  const [low, high] = axis.span;
  const quanta = Math.round((high - low) / axis.quantum);
  const stepCount = quanta <= MAX_SLIDER_STEPS ? quanta : DEFAULT_SLIDER_STEPS;
  const step = (high - low) / stepCount || 1;
  const input = Object.assign(createElement("input"), {
    type: "range",
    min: "0",
    max: `${stepCount}`,
  });
  input.ariaLabel = axis.name;
  input.addEventListener("input", () => {
    view.updateSelection({
      at: { ...view.selection.at, [axis.id]: findNearest(axis, low + step * input.valueAsNumber) },
    });
  });
  const name = Object.assign(createElement("span", "gp-name", shownName), { title: axis.name });
  const content = createElement("b", "gp-name");

  function draw() {
    const value = view.selection.at[axis.id] ?? axis.typical ?? low;
    input.valueAsNumber = (value - low) / step;
    input.ariaValueText = formatPosition(axis, value);
    setText(content, input.ariaValueText);
  }
  return { node: createElement("label", "gp-slider", name, content, input), draw };
}

/** A slider for each input that the prediction panel holds fixed. */
export function createSliders(view: View) {
  const node = createElement("div", "gp-sliders");
  const changed = createChangeDetector();
  let parts: ReturnType<typeof createSlider>[] = [];

  function draw(axes: Axis[]) {
    node.hidden = axes.length === 0;
    if (
      changed(
        view.snapshot.run,
        axes.map(({ id }) => id),
      )
    ) {
      const names = truncateDistinct(
        axes.map(({ name }) => name),
        NAME_CHARACTERS,
      );
      parts = axes.map((axis, i) => createSlider(view, axis, names[i]));
      node.replaceChildren(...parts.map((part) => part.node));
    }
    for (const part of parts) part.draw();
  }
  return { node, draw };
}
