// What the server says now: the stream's status, and the snapshot of the chosen window and segment.

import { address, get } from "./api.js";
import { scope } from "./state.js";

const EVERY_MS = 1500;
export const OVERDUE_MS = 5000;
const PATIENCE_MS = 15_000;

export const live = {
  status: null,
  meta: null,
  overall: null, // the snapshot of the longest window and all segments
  failure: null, // why the latest answers are missing; the earlier ones stay
  isOverdue: false, // the server has been asked a while ago, and has not answered
  slowRequests: new Set(), // likewise, of the page's parts
  round: 0, // counts the polls
  shownRound: 0, // the last of them that may have changed what is shown
  isPaused: false, // the snapshots then stay as they are, while the status is still followed
};

/** Whether a failure says that there is no such thing, as opposed to that nothing could be learnt. */
export const isAbsence = (failure) => ["not_published", "bad_request"].includes(failure.code);

let timer, report, polledScope, shownScope;
let latest = 0;
const scopeKey = () => JSON.stringify(scope());

export async function poll() {
  clearTimeout(timer);
  const mine = ++latest;
  const wasAsked = scopeKey() === shownScope;
  polledScope = scopeKey();
  timer = setTimeout(reportOverdue, OVERDUE_MS);
  const ask = (route, parameters) => get(address(route, parameters), AbortSignal.timeout(PATIENCE_MS));
  const [status, meta] = await Promise.allSettled([ask("status"), ask("snapshot", scope())]);
  if (mine !== latest) return;
  clearTimeout(timer);
  const failures = [meta.reason, status.reason].filter(Boolean);
  live.failure = failures.find((failure) => !isAbsence(failure)) ?? failures[0] ?? null;
  live.isOverdue = false;
  const known = (answer, last) => (answer.value || isAbsence(answer.reason) ? (answer.value ?? null) : last);
  live.status = known(status, live.status);
  live.round += 1;
  if (!live.isPaused || !wasAsked) {
    live.meta = known(meta, live.meta);
    live.overall = live.status?.snapshot ?? null;
    [live.shownRound, shownScope] = [live.round, polledScope];
  }
  timer = setTimeout(pollIfWatched, EVERY_MS);
  report();
}

function reportOverdue() {
  live.isOverdue = true;
  report();
}

function pollIfWatched() {
  if (!document.hidden) poll();
}

export function watch(listener) {
  report = listener;
  document.addEventListener("visibilitychange", pollIfWatched);
  poll();
}

export function followScope() {
  if (scopeKey() !== polledScope) poll();
}

export function togglePause() {
  live.isPaused = !live.isPaused;
  report();
  poll();
}

export const redraw = () => report?.();
