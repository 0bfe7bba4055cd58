/** Detection of a disconnected kernel and of a stale static copy. */

import type { Model } from "./kernel";

const INTERVAL_MS = 500;

/** Return the CSS rule that hides the static copy while a live view exists. */
export function getStaticCopyRule(model: Model): string {
  const selector = `.gpwidget-${model.get("_id")}`;
  return model.get("_id") && `${selector},.jp-OutputArea-child:has(${selector}){display:none}`;
}

/** Polls both conditions, since neither fires an event. */
export class Connection {
  isDisconnected = false;
  isStaticCopyStale = false;
  private mismatchCount = 0;
  private readonly timer: number;

  constructor(
    private readonly model: Model,
    private readonly root: HTMLElement,
    private readonly onChange: () => void,
  ) {
    this.timer = setInterval(() => this.poll(), INTERVAL_MS);
    this.poll();
  }

  close(): void {
    clearInterval(this.timer);
  }

  private poll(): void {
    const [id, checksum] = [this.model.get("_id"), this.model.get("_static_checksum")];
    const kernel = this.model.widget_manager?.kernel;
    const isDisconnected =
      kernel === null ||
      kernel?.hasComm?.(id) === false ||
      !!this.root.closest(".jupyter-widgets-disconnected");
    // After a page reload, display updates no longer reach the static copy.
    const behind =
      checksum && document.querySelector(`.gpwidget-${id}:not([data-checksum="${checksum}"])`);
    this.mismatchCount = behind ? this.mismatchCount + 1 : 0;
    const isStaticCopyStale = this.mismatchCount > 2;
    if (isDisconnected === this.isDisconnected && isStaticCopyStale === this.isStaticCopyStale)
      return;
    Object.assign(this, { isDisconnected, isStaticCopyStale });
    this.onChange();
  }
}
