// Building elements. Text only ever becomes a text node, so no item name can become markup.

export const byId = (id) => document.getElementById(id);

function furnish(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "style")
      Object.assign(node.style, value); // the content security policy forbids the attribute
    else if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== undefined && value !== null) node.setAttribute(name, value);
  }
  node.append(...present(children));
  return node;
}

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

export const el = (tag, attributes = {}, ...children) => furnish(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  furnish(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Replace the content, unless it is the same. Focus and open details carry over by their `data-key`. */
export function fill(container, ...children) {
  const fresh = el("div", {}, ...children);
  const keyed = (root) => [...root.querySelectorAll("[data-key]")];
  const [before, after] = [keyed(container), keyed(fresh)];
  const twin = (node) => after.find((other) => other.dataset.key === node.dataset.key);
  for (const node of before) if (node.open) twin(node)?.setAttribute("open", "");
  const [old, made] = [[...container.childNodes], [...fresh.childNodes]];
  if (old.length === made.length && old.every((node, at) => node.isEqualNode(made[at]))) return;

  const focused = before.indexOf(document.activeElement?.closest("[data-key]"));
  const scrolled = [...container.querySelectorAll(".scrolling")].map((node) => node.scrollLeft);
  container.replaceChildren(...made);
  container.querySelectorAll(".scrolling").forEach((node, at) => (node.scrollLeft = scrolled[at] ?? 0));
  if (focused >= 0) {
    const heir = twin(before[focused]) ?? after[Math.min(focused, after.length - 1)];
    (heir?.querySelector("summary") ?? heir)?.focus({ preventScroll: true });
  }
}

/** Give a select these [value, text] options. An open one is left alone, since refilling it would close it. */
export function offer(select, options, chosen = select.value) {
  if (document.activeElement !== select || !select.options.length) {
    fill(
      select,
      options.map(([value, text]) => el("option", { value }, text)),
    );
  }
  if (select.value !== chosen && options.some(([value]) => value === chosen)) select.value = chosen;
}
