// The dashboard: which view is shown, drawn again whenever the reader or the server changes something.

import { showCart } from "./cart.js";
import { changesSummary, showChanges } from "./changes.js";
import { showDetail } from "./detail.js";
import { byId, el, fill } from "./dom.js";
import { showFilters } from "./filters.js";
import { sentence } from "./format.js";
import { isOutage } from "./freshness.js";
import { showNotices, showScope, showTop, snapshotSummary } from "./heading.js";
import { showHealth } from "./health.js";
import { followScope, live, togglePause, watch } from "./live.js";
import { showNetwork } from "./network.js";
import { message } from "./panel.js";
import { showScatter } from "./scatter.js";
import { linkTo, onChange, refilter, state } from "./state.js";
import { showTable } from "./table.js";
import { onSystemChange, toggleTheme } from "./theme.js";

const VIEWS = {
  rules: {
    title: "What is bought together",
    show: showRules,
    needs: () => live.meta,
    summary: snapshotSummary,
    hasScope: true,
  },
  cart: {
    title: "Try a cart",
    show: showCart,
    needs: () => live.meta,
    summary: () => "What a shopper would be offered, and why.",
    hasScope: true,
  },
  changes: {
    title: "Rising and falling",
    show: showChanges,
    needs: () => live.status?.snapshot,
    summary: changesSummary,
  },
  health: {
    title: "Stream health",
    show: showHealth,
    needs: () => live.status,
    summary: () => `Stored in ${live.status.store}`,
    hasScope: true,
  },
};

function showRules() {
  showFilters();
  showTable();
  showDetail();
  showScatter(render);
  showNetwork();
}

function whyNothing() {
  if (!live.failure) return el("p", {}, "Loading…");
  const reason = sentence(live.failure.message);
  if (isOutage()) return message("The data cannot be read", `${reason} Trying again.`);
  if (!live.status?.snapshot)
    return message("Waiting for the first rules", "Nothing has been published yet. This page fills in by itself.");
  const widen = el(
    "button",
    { "data-key": "widen", onclick: () => refilter({ window: "", segment: "" }) },
    "Show all baskets",
  );
  return message("There are no rules for this choice", reason, widen);
}

function render() {
  const name = Object.hasOwn(VIEWS, state.view) ? state.view : "rules";
  const view = VIEWS[name];
  const canShow = Boolean(view.needs());
  for (const tab of byId("tabs").children) {
    const its = tab.dataset.view;
    tab.href = linkTo({ view: its === "rules" ? "" : its });
    tab.ariaCurrent = its === name ? "page" : null;
    byId(`${its}-view`).hidden = its !== name || !canShow;
  }
  document.title = `${view.title} · streamfim`;
  fill(byId("title"), view.title);
  fill(byId("summary"), canShow && view.summary());
  showTop();
  showScope(view.hasScope);
  showNotices(name !== "health");
  byId("waiting").hidden = canShow;
  if (canShow) view.show();
  else fill(byId("waiting"), el("div", { class: isOutage() ? "state failed" : "state", role: "status" }, whyNothing()));
}

onChange(() => {
  followScope();
  render();
});
onSystemChange(render);
addEventListener("resize", render);
byId("live").addEventListener("click", togglePause);
byId("theme").addEventListener("click", () => {
  toggleTheme();
  render();
});
render();
watch(render);
