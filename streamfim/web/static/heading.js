// What stands over every view: the stream's state, the choice of window and segment, and notices.

import { address, get } from "./api.js";
import { byId, el, fill, offer } from "./dom.js";
import { age, counted, duration, instant, period, sentence } from "./format.js";
import { isFault, isOutage, isSlow, mark, reasonNotice, verdict } from "./freshness.js";
import { raised, warningsOf } from "./health.js";
import { live, redraw } from "./live.js";
import { linkTo, refilter, state } from "./state.js";
import { isDark } from "./theme.js";

let segments = { version: null, rows: [] };
let wasPaused = false;

export function showTop() {
  const { word, tone } = mark();
  fill(byId("live"), word);
  byId("live").dataset.tone = tone;
  fill(byId("theme"), isDark() ? "Light" : "Dark");
  fill(byId("stream"), live.status?.stream);
  const warnings = live.status ? live.status.reasons.filter(isFault).length + warningsOf(live.status).length : 0;
  Object.assign(byId("warning-count"), {
    hidden: !warnings,
    textContent: warnings,
    title: counted(warnings, "warning"),
  });
}

export function snapshotSummary() {
  const { meta, status } = live;
  const figure = (number, noun) => el("strong", {}, counted(number, noun));
  // Without an answer, the server's clock is not known either.
  const isTicking = status && verdict();
  return [
    figure(meta.rules, "rule"),
    " from ",
    figure(meta.baskets, "basket"),
    ` · ${period(meta)}`,
    meta.first_event && ` · no orders known before ${instant(meta.first_event)}`,
    isTicking && ` · updated ${age(meta.published, status.time)} ago`,
  ];
}

/** `isBrief` adds the gravest reason, and what a reader of the chosen snapshot should know. Health has them in full. */
export function showNotices(isBrief) {
  const { meta, failure } = live;
  if (wasPaused && !live.isPaused) fill(byId("download-notice"));
  wasPaused = live.isPaused;
  const notice = (kind, text) => el("p", { class: `notice ${kind}` }, text);
  const [reason, ...others] = verdict()?.reasons ?? [];
  const linkText = others.length ? `${counted(others.length, "more reason")}, and what to do` : "What to do";
  const link = reason?.advice && isFault(reason) && el("a", { href: linkTo({ view: "health" }) }, linkText);
  const unsaid = meta?.incomplete.filter((cause) => !reason?.why.includes(cause));
  fill(
    byId("notices"),
    isOutage() && meta && notice("bad", `${sentence(failure.message)} What you see may be out of date. Trying again.`),
    !isOutage() && isSlow() && notice("warn", "The server is slow to answer. What you see may be out of date."),
    reason && isBrief && reasonNotice(reason, verdict().state, link),
    isBrief && meta?.raised_from && notice("warn", raised(meta)),
    isBrief && unsaid?.map((cause) => notice("warn", `Incomplete: ${sentence(cause)}`)),
  );
}

export function showScope(isWanted) {
  const { overall } = live;
  byId("scope").hidden = !isWanted || !overall;
  if (byId("scope").hidden) return;
  const button = (window) => {
    const onclick = () => refilter({ window });
    return el(
      "button",
      { "data-key": window, "aria-pressed": window === (state.window || overall.window), onclick },
      duration(window),
    );
  };
  fill(byId("windows"), overall.windows.toReversed().map(button));
  const options = segmentOptions(state.window, state.segment);
  byId("segment").hidden = !options.length;
  offer(byId("segment"), [["", "All segments"], ...options], state.segment);
}

/** The [value, text] of each segment of a window, and of those that are chosen. */
export function segmentOptions(window, ...chosen) {
  loadSegments([live.overall.id, live.meta?.id, window].join(), window);
  const text = ({ segment, baskets, rules }) =>
    `${segment} · ${counted(baskets, "basket")}, ${rules ? counted(rules, "rule") : "no rules"}`;
  const options = segments.rows.map((row) => [row.segment, text(row)]);
  const unlisted = chosen.filter((name) => name && !options.some(([listed]) => listed === name));
  return [...options, ...unlisted.map((name) => [name, name])];
}

async function loadSegments(version, window) {
  if (version === segments.version) return;
  segments.version = version;
  const [answer] = await Promise.allSettled([get(address("segments", { window }))]);
  if (version !== segments.version) return;
  // Segments are published after the overall rules, so the list is read until it stops changing.
  const isSettled = answer.value && JSON.stringify(answer.value.segments) === JSON.stringify(segments.rows);
  segments = { version: isSettled ? version : null, rows: answer.value?.segments ?? segments.rows };
  if (answer.value && !isSettled) redraw();
}

byId("segment").addEventListener("change", ({ target }) => refilter({ segment: target.value }));
