/** DOM builders. Strings are inserted only as text nodes, never as HTML. */

type Child = Node | string;

export function createElement<K extends keyof HTMLElementTagNameMap>(
  tag: K,
  className = "",
  ...children: Child[]
): HTMLElementTagNameMap[K] {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

export function setText(node: Element, text: string): void {
  if (node.textContent !== text) node.textContent = text;
}

export function createButton(label: string, onClick: () => void, className = "gp-button") {
  const node = createElement("button", className, label);
  node.type = "button";
  node.addEventListener("click", onClick);
  return node;
}

/** Return a function that reports whether its arguments differ from the previous call's. */
export function createChangeDetector(): (...values: unknown[]) => boolean {
  let previous: string | undefined;
  return (...values) => {
    const current = JSON.stringify(values);
    const changed = current !== previous;
    previous = current;
    return changed;
  };
}

/** Create a select element that is rebuilt only when its options change, so that it stays open. */
export function createDropdown(label: string, onChange: (value: string) => void) {
  const node = createElement("select", "gp-select");
  node.ariaLabel = label;
  node.addEventListener("change", () => onChange(node.value));
  const changed = createChangeDetector();
  function set(options: [value: string, text: string][], value: string) {
    if (changed(options))
      node.replaceChildren(...options.map(([id, text]) => new Option(text, id)));
    if (node.value !== value) node.value = value;
  }
  return { node, set };
}

/** Create a group of mutually exclusive buttons. */
export function createToggle<T extends string>(
  label: string,
  options: [value: T, text: string, help: string][],
  onChange: (value: T) => void,
) {
  const buttons = options.map(([value, text, help]) => {
    const option = createButton(text, () => onChange(value), "");
    option.dataset.help = help;
    return option;
  });
  const node = createElement("span", "gp-toggle", ...buttons);
  node.role = "group";
  node.ariaLabel = label;
  function set(value: T) {
    for (const [i, option] of buttons.entries()) option.ariaPressed = `${options[i][0] === value}`;
  }
  return { node, set };
}

/** Give `node` a tooltip, and make it focusable. */
export function attachHelp<T extends HTMLElement>(node: T, help: string): T {
  node.dataset.help = help;
  node.tabIndex = 0;
  node.setAttribute("aria-description", help);
  return node;
}

export function createLegendItem(swatch: string, label: string, help: string): HTMLElement {
  return attachHelp(
    createElement("span", "gp-key", createElement("i", `gp-swatch-${swatch}`), label),
    help,
  );
}

/** Create a panel's heading, body and placeholder. */
export function createPanelFrame(name: string, title: string) {
  const heading = createElement("span", "gp-heading", title);
  const head = createElement("div", "gp-panel-head", heading);
  const body = createElement("div", "gp-panel-body");
  const pending = createElement("div", "gp-pending");
  const node = createElement("section", "gp-panel", head, body, pending);
  node.dataset.panel = name;
  node.ariaLabel = title;
  /** Show the body if `hasContent`, else the placeholder `reason`, else hide the panel. */
  function show(hasContent: boolean, reason?: string) {
    node.hidden = !hasContent && !reason;
    body.hidden = !hasContent;
    pending.hidden = hasContent;
    setText(pending, reason ?? "");
  }
  return { node, head, heading, body, show };
}
