// Building elements. Strings only ever become text nodes, so stored markup stays text.

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

function build(create, selector, parts) {
  const [tag, ...classes] = selector.split(".");
  const node = create(tag || "div");
  if (classes.length) node.classList.add(...classes);
  const attributes = parts[0]?.constructor === Object ? parts.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (name === "value" && tag === "textarea") node.value = value;
    else if (value != null && value !== false) node.setAttribute(name, value === true ? "" : value);
  }
  node.append(...present(parts));
  return node;
}

/** h("a.row", {href}, ...children). The attributes are optional, and empty children are left out. */
export const h = (selector, ...parts) => build((tag) => document.createElement(tag), selector, parts);
export const svg = (selector, ...parts) =>
  build((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag), selector, parts);
export const fill = (node, ...children) => node.replaceChildren(...present(children));

/** Single-key shortcuts while `root` is on the page, except when typing or in a dialog. */
export function shortcuts(root, actions) {
  document.onkeydown = (event) => {
    const typing = event.target.matches("input:not([type=checkbox]), textarea, select");
    if (typing || event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog")) return;
    if (!root.isConnected || !actions[event.key]) return;
    event.preventDefault();
    actions[event.key](event);
  };
}

/** Moves the focus by `step` from the node that has it, or else from the one that is open. */
export function moveFocus(nodes, step) {
  const focused = [...nodes].findIndex((node) => node.contains(document.activeElement));
  const at = focused < 0 ? [...nodes].findIndex((node) => node.ariaCurrent === "true") : focused;
  nodes[Math.max(0, Math.min(nodes.length - 1, at + step))]?.focus();
}
