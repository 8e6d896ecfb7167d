// The one tooltip of both charts. plotly's own would read an item's name as markup.

import { byId, el, fill } from "./dom.js";
import { rulesFigures } from "./format.js";
import { ruleLine } from "./parts.js";

const tooltip = byId("tooltip");
const GAP = 14;

export function showTooltip({ clientX, clientY }, rule) {
  fill(tooltip, ruleLine(rule), el("small", { class: "muted" }, rulesFigures(rule)));
  tooltip.hidden = false;
  const { offsetWidth: width, offsetHeight: height } = tooltip;
  tooltip.style.left = `${Math.max(4, Math.min(clientX + GAP, document.documentElement.clientWidth - width - 4))}px`;
  tooltip.style.top = `${clientY + GAP + height > innerHeight ? clientY - GAP - height : clientY + GAP}px`;
}

export function hideTooltip() {
  tooltip.hidden = true;
}

for (const type of ["scroll", "click", "keydown"]) addEventListener(type, hideTooltip, { passive: true });
for (const chart of document.querySelectorAll(".chart")) chart.addEventListener("pointerleave", hideTooltip);
