import { createElement } from "./dom";

export interface TooltipContent {
  title: string;
  facts: [label: string, value: string][];
}

/** One tooltip per view: for points in charts, and for any element with `data-help`. */
export class Tooltip {
  private readonly node = createElement("div", "gp-tooltip");
  /** The element whose help is showing. */
  private subject?: HTMLElement;

  constructor(private readonly root: HTMLElement) {
    this.node.role = "tooltip";
    this.node.ariaLive = "polite";
    this.hide();
    root.append(this.node);
    for (const type of ["pointerover", "focusin"]) {
      root.addEventListener(type, (event) => this.explain(event));
    }
    for (const type of ["pointerout", "focusout", "click"]) {
      root.addEventListener(type, (event) => {
        if (this.subject?.contains(event.target as Node)) this.hide();
      });
    }
    root.addEventListener("keydown", (event) => event.key === "Escape" && this.hide());
  }

  /** Show `content` beside the point (x, y) in viewport coordinates. */
  show(content: TooltipContent | string, x: number, y: number): void {
    if (typeof content === "string") this.node.replaceChildren(content);
    else {
      const facts = content.facts.map(([k, v]) =>
        createElement("div", "gp-fact", createElement("span", "", k), v),
      );
      this.node.replaceChildren(createElement("strong", "", content.title), ...facts);
    }
    this.subject = undefined;
    this.node.hidden = false;
    const frame = this.root.getBoundingClientRect();
    const getOffset = (at: number, size: number, available: number) =>
      `${Math.max(at + size + 20 > available ? at - size - 12 : at + 12, 4)}px`;
    this.node.style.left = getOffset(x - frame.left, this.node.offsetWidth, frame.width);
    this.node.style.top = getOffset(y - frame.top, this.node.offsetHeight, frame.height);
  }

  hide(): void {
    this.node.hidden = true;
  }

  private explain(event: Event): void {
    const target = (event.target as Element).closest<HTMLElement>("[data-help]");
    if (!target?.dataset.help) return;
    const box = target.getBoundingClientRect();
    this.show(target.dataset.help, box.left + Math.min(box.width / 2, 40), box.bottom - 6);
    this.subject = target;
  }
}
