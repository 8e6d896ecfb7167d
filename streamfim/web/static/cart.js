// A cart to try: what the shop would recommend for it, and why.

import { address, get } from "./api.js";
import { completeItems } from "./completion.js";
import { byId, el, fill } from "./dom.js";
import { number } from "./format.js";
import { live } from "./live.js";
import { Panel, message } from "./panel.js";
import { bar, chip, learnName, nameOf } from "./parts.js";
import { change, scope, state } from "./state.js";

const panel = new Panel(byId("recommended-panel"), draw, ({ code }) =>
  code === "not_published"
    ? message("No recommendations yet", "They follow the first rules, and appear here by themselves.")
    : null,
);
const lookedUp = new Set();

const add = (item) => change({ cart: [...new Set([...state.cart, item])] });
const remove = (item) => change({ cart: state.cart.filter((other) => other !== item) });

export function showCart() {
  fill(
    byId("cart"),
    state.cart.map((item) => chip(item, nameOf(item), () => remove(item))),
  );
  byId("empty-cart").hidden = !state.cart.length;
  state.cart.filter((item) => nameOf(item) === item && !lookedUp.has(item)).forEach(lookUpName);
  // Partners have a schedule of their own, so the rules' snapshot does not say when they change.
  panel.show(address("recommend", { ...scope(), item: state.cart }), live.round);
}

/** A cart that came in a link has its items' codes only. */
async function lookUpName(item) {
  lookedUp.add(item);
  if (!live.meta.settings.catalogue) return;
  const [answer] = await Promise.allSettled([get(address("items", { ...scope(), search: item, limit: 1 }))]);
  answer.value?.items.forEach(learnName);
  showCart();
}

function reason(because) {
  if (!because) return "A best seller";
  return [
    "Goes with ",
    because.map((item, at) => [at > 0 && (at === because.length - 1 ? " and " : ", "), el("bdi", {}, nameOf(item))]),
  ];
}

function draw({ recommendations }) {
  if (!recommendations.length)
    return message("Nothing to recommend", "The window has no item that is not in the cart.");
  recommendations.forEach(learnName);
  const best = recommendations[0].score;
  const row = ({ item, score, because }, at) =>
    el(
      "li",
      {},
      el("span", { class: "rank" }, at + 1),
      el(
        "div",
        { class: "what" },
        el("strong", {}, el("bdi", {}, nameOf(item))),
        el("span", { class: "muted" }, reason(because)),
      ),
      because && [bar(score / best), el("span", { class: "figure", title: "Score" }, number(score))],
      el("button", { "data-key": item, "aria-label": `Add ${nameOf(item)}`, onclick: () => add(item) }, "Add"),
    );
  const lack = state.cart.length ? "Nothing in the cart has a usual partner" : "The cart is empty";
  const note = recommendations[0].because
    ? "A score adds up how strongly the item goes with each item in the cart."
    : `${lack}, so these are the best sellers.`;
  fill(
    byId("recommended"),
    el("p", { class: "muted padded" }, note),
    el("ol", { class: "rows" }, recommendations.map(row)),
  );
}

completeItems(byId("cart-item"), add, () => state.cart);
byId("empty-cart").addEventListener("click", () => {
  change({ cart: [] });
  byId("cart-item").focus();
});
