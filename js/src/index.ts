import styles from "../dist/styles.css";
import { getStaticCopyRule } from "./connection";
import { createElement } from "./dom";
import type { Model } from "./kernel";
import { createCheckPanel } from "./panels/check";
import { createContrastPanel } from "./panels/contrast";
import { createDistributionsPanel } from "./panels/distributions";
import { createEffectsPanel } from "./panels/effects";
import { createHeader } from "./panels/header";
import { createInputsPanel } from "./panels/inputs";
import { createPosteriorPanel } from "./panels/posterior";
import { createPredictionPanel } from "./panels/prediction";
import { createRowPanel } from "./panels/row";
import { createRunsPanel } from "./panels/runs";
import { View } from "./view";

/** Draw the dashboard in `el` and keep it current. Returns the clean-up function. */
export function render({ model, el }: { model: Model; el: HTMLElement }): () => void {
  // The extra classes stop MathJax from typesetting names with dollar signs.
  const root = createElement("div", "gpwidget mathjax_ignore tex2jax_ignore");
  root.role = "group";
  root.ariaLabel = "Gaussian-process dashboard";
  // Without this, JupyterLab takes the arrow keys to move between cells.
  root.dataset.lmSuppressShortcuts = "true";

  let frame = 0;
  let hasNewSnapshot = false;
  let wasHidden = false;
  const redraw = () => {
    frame ||= requestAnimationFrame(draw);
  };
  const view = new View(model, root, redraw);
  const top = createHeader(view);
  const panels = [
    createPosteriorPanel,
    createPredictionPanel,
    createInputsPanel,
    createCheckPanel,
    createRowPanel,
    createRunsPanel,
    createDistributionsPanel,
    createEffectsPanel,
    createContrastPanel,
  ].map((p) => p(view));
  root.prepend(top.node, createElement("div", "gp-grid", ...panels.map((panel) => panel.node)));

  function draw() {
    frame = 0;
    const isHidden = root.getClientRects().length === 0;
    // A theme change hides the page for less than a frame, which fires no ResizeObserver.
    if (isHidden && !wasHidden) redraw();
    wasHidden = isHidden;
    if (isHidden) return;
    if (hasNewSnapshot) view.readSnapshot();
    hasNewSnapshot = false;
    for (const panel of [top, ...panels]) panel.draw();
    root.dataset.status = view.snapshot.status;
  }
  function onSnapshot() {
    hasNewSnapshot = true;
    redraw();
  }

  el.append(createElement("style", "", styles, getStaticCopyRule(model)), root);
  model.on("change:snapshot", onSnapshot);
  const resizes = new ResizeObserver(redraw);
  resizes.observe(root);
  draw();

  return () => {
    cancelAnimationFrame(frame);
    resizes.disconnect();
    model.off("change:snapshot", onSnapshot);
    view.kernel.close();
    view.connection.close();
    el.replaceChildren();
  };
}

/** Replace the image in `container` by a static dashboard, unless a live view hides it. */
export function renderStatic(container: HTMLElement, snapshot: object, hadKernel: boolean): void {
  const ignore = () => {};
  const get = (name: string) => (name === "snapshot" ? JSON.stringify(snapshot) : "");
  const widget_manager = hadKernel ? { kernel: null } : undefined;
  const model = { get, on: ignore, off: ignore, send: ignore, widget_manager };
  let cleanUp: (() => void) | undefined;
  new ResizeObserver(() => {
    const visible = container.clientWidth > 0;
    if (visible === (cleanUp !== undefined)) return;
    // Resizing the container inside its observer would raise a ResizeObserver loop error.
    requestAnimationFrame(() => {
      cleanUp?.();
      container.replaceChildren();
      cleanUp = visible ? render({ model, el: container }) : undefined;
    });
  }).observe(container);
}
