// A cart to try: what the shop would recommend for it, and why.

import { address } from "./api.js";
import { completeItems } from "./completion.js";
import { byId, el, fill, once } from "./dom.js";
import { number } from "./format.js";
import { live } from "./live.js";
import { learnName, nameOf } from "./names.js";
import { Panel, message } from "./panel.js";
import { bar, chip, productLink, together } from "./parts.js";
import { change, scope, state } from "./state.js";

const panel = new Panel(byId("recommended-panel"), draw, ({ code }) =>
  code === "not_published"
    ? message("No recommendations yet", "They follow the first rules, and appear here by themselves.")
    : null,
);

const add = (item) => change({ cart: [...new Set([...state.cart, item])] });
const remove = (item) => change({ cart: state.cart.filter((other) => other !== item) });

export function showCart() {
  fill(
    byId("cart"),
    state.cart.map((item) => chip(item, nameOf(item), () => remove(item))),
  );
  byId("empty-cart").hidden = !state.cart.length;
  // Partners have a schedule of their own, so the rules' snapshot does not say when they change.
  panel.show(address("recommend", { ...scope(), item: state.cart }), live.shownRound);
}

function reason({ because, basis, scope: source }) {
  const where = state.segment && (source ? " in the whole shop" : ` in ${state.segment}`);
  if (!because) return ["A best seller", where];
  return [basis === "category" ? "Goes with products like " : "Goes with ", together(because), where];
}

function draw({ recommendations }) {
  if (!recommendations.length)
    return message("Nothing to recommend", "The window has no item that is not in the cart.");
  recommendations.forEach(learnName);
  const best = recommendations[0].score;
  const row = ({ item, score, because, ...marks }, at) =>
    el(
      "li",
      { "data-key": `row:${item}` },
      el("span", { class: "rank" }, at + 1),
      el(
        "div",
        { class: "what" },
        el("strong", {}, productLink(item)),
        el("span", { class: "muted" }, reason({ because, ...marks })),
      ),
      because && [bar(score / best), el("span", { class: "figure", title: "Score" }, number(score))],
      el("button", { "data-key": item, "aria-label": `Add ${nameOf(item)}`, onclick: once(() => add(item)) }, "Add"),
    );
  const lack = state.cart.length ? "Nothing in the cart has a usual partner" : "The cart is empty";
  const note = recommendations[0].because
    ? "A score adds up how strongly the item goes with each item in the cart."
    : `${lack}, so these are the best sellers.`;
  fill(
    byId("recommended"),
    recommendations.some((one) => one.scope) &&
      el(
        "p",
        { class: "notice calm inset" },
        `${state.segment} has no list of its own for this, so the whole shop’s is used where marked.`,
      ),
    el("p", { class: "muted padded" }, note),
    el("ol", { class: "rows" }, recommendations.map(row)),
  );
}

// A segment's cart may hold any of the shop's products, as its recommendations may.
completeItems(
  byId("cart-item"),
  add,
  () => state.cart,
  () => ({ window: state.window }),
);
byId("empty-cart").addEventListener("click", () => {
  change({ cart: [] });
  byId("cart-item").focus();
});
