// Building elements. Text only ever becomes a text node, so no item name can become markup.

export const byId = (id) => document.getElementById(id);

/** A node keeps its listeners where `fill` can exchange them. */
function listen(node, listeners = {}) {
  node.listeners = listeners;
  for (const type of Object.keys(listeners)) node.addEventListener(type, dispatch);
}

const dispatch = (event) => event.currentTarget.listeners[event.type]?.(event);

function furnish(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "style")
      Object.assign(node.style, value); // the content security policy forbids the attribute
    else if (name.startsWith("on")) listen(node, { ...node.listeners, [name.slice(2)]: value });
    else if (value !== undefined && value !== null) node.setAttribute(name, value);
  }
  node.append(...present(children));
  return node;
}

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

export const el = (tag, attributes = {}, ...children) => furnish(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  furnish(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/**
 * Give a container this content, and change only what differs. So focus, selected text, scrolling and open details all
 * outlast an update. A node that may change its place among its siblings needs a `data-key`.
 */
export function fill(container, ...children) {
  const keyed = () => [...container.querySelectorAll("[data-key]")];
  const focused = document.activeElement;
  const place = keyed().indexOf(focused?.closest("[data-key]"));
  patchChildren(container, el("div", {}, ...children));
  if (place >= 0 && document.activeElement !== focused) {
    const heir = focused.isConnected ? focused : keyed().at(Math.min(place, keyed().length - 1));
    (heir?.querySelector("summary") ?? heir)?.focus({ preventScroll: true });
  }
}

const kindOf = (node) => `${node.nodeName} ${node.dataset?.key}`;

function patchChildren(parent, model) {
  const spare = Map.groupBy([...parent.childNodes], kindOf);
  const wanted = [...model.childNodes].map((node) => patch(spare.get(kindOf(node))?.shift(), node));
  for (const node of [...spare.values()].flat()) node.remove();
  wanted.forEach(
    (node, at) => parent.childNodes[at] === node || parent.insertBefore(node, parent.childNodes[at] ?? null),
  );
}

function patch(node, model) {
  if (!node) return model;
  if (node.nodeType === Node.TEXT_NODE) {
    if (node.data !== model.data) node.data = model.data;
    return node;
  }
  for (const name of new Set([...node.getAttributeNames(), ...model.getAttributeNames()])) {
    const value = model.getAttribute(name);
    if (name === "open" || value === node.getAttribute(name)) continue;
    if (name === "style") node.style.cssText = model.style.cssText;
    else if (value === null) node.removeAttribute(name);
    else node.setAttribute(name, value);
  }
  listen(node, model.listeners);
  patchChildren(node, model);
  return node;
}

/** For a button that its own click takes away: the second half of a double click would hit whatever came instead. */
export const once = (action) => (event) => event.detail < 2 && action();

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
