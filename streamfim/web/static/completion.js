// An input that offers the window's items as one types: a combobox in the sense of WAI-ARIA.

import { address, get } from "./api.js";
import { el, fill } from "./dom.js";
import { count, counted, sentence } from "./format.js";
import { learnName, nameOf } from "./names.js";
import { scope } from "./state.js";

const OFFERED = 8;

/** `taken()` gives the items not to offer again, and `view()` the window and segment to look in. */
export function completeItems(input, onChoose, taken = () => [], view = scope) {
  const list = el("ul", { id: `${input.id}-options`, role: "listbox", "aria-label": "Items", hidden: "" });
  let [items, more, active, searching, latest] = [[], 0, 0, null, 0];

  function draw(note = `No item${view().segment ? ` of ${view().segment}` : ""} has that in its name.`) {
    const option = ({ item, count: baskets }, at) =>
      el(
        "li",
        { id: `${list.id}-${at}`, role: "option", "aria-selected": at === active, onclick: () => choose(item) },
        el("bdi", {}, nameOf(item)),
        el("small", {}, nameOf(item) !== item && [el("bdi", {}, item), " · "], counted(baskets, "basket")),
      );
    list.replaceChildren(...(items.length ? items.map(option) : [el("li", { class: "muted" }, note)]));
    if (more > 0) list.append(el("li", { class: "muted" }, `${count(more)} more. Keep typing to narrow them down.`));
    list.hidden = false;
    input.ariaExpanded = true;
    input.setAttribute("aria-activedescendant", items.length ? `${list.id}-${active}` : "");
  }

  function close() {
    [items, list.hidden, input.ariaExpanded] = [[], true, false];
    latest += 1;
    fill(list);
    input.removeAttribute("aria-activedescendant");
  }

  function choose(item) {
    input.value = "";
    close();
    onChoose(item);
  }

  async function search() {
    const mine = ++latest;
    const url = address("items", { ...view(), search: input.value, limit: OFFERED + taken().length });
    const [answer] = await (searching = Promise.allSettled([get(url)]));
    if (mine !== latest) return;
    [items, active] = [(answer.value?.items ?? []).filter(({ item }) => !taken().includes(item)).slice(0, OFFERED), 0];
    const listed = answer.value?.items ?? [];
    more = (answer.value?.total ?? 0) - items.length - listed.filter(({ item }) => taken().includes(item)).length;
    items.forEach(learnName);
    draw(answer.reason && sentence(answer.reason.message));
  }

  async function onKey(event) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.isComposing) return;
    if (step) {
      event.preventDefault();
      await searching; // its answer would move the choice back to the top
      if (document.activeElement !== input) return;
      if (!items.length) return search();
      active = (active + step + items.length) % items.length;
      draw();
    } else if (event.key === "Enter") {
      await searching; // a quick typist means what was typed, not what is still on show
      if (items.length) choose(items[active].item);
    } else if (event.key === "Escape" && !list.hidden) {
      event.stopPropagation();
      close();
    }
  }

  Object.assign(input, {
    role: "combobox",
    ariaAutoComplete: "list",
    ariaExpanded: false,
    autocomplete: "off",
    maxLength: 200,
  });
  input.setAttribute("aria-controls", list.id);
  input.after(list);
  for (const [type, listener] of Object.entries({ input: search, click: search, keydown: onKey, blur: close })) {
    input.addEventListener(type, listener);
  }
  list.addEventListener("mousedown", (event) => event.preventDefault()); // the input keeps the focus
}
