// What the server says now: the stream's status, and the snapshot of the chosen window and segment.

import { address, get } from "./api.js";
import { scope } from "./state.js";

const EVERY_MS = 1500;
const OVERDUE_MS = 5000;
const PATIENCE_MS = 15_000;

export const live = {
  status: null,
  meta: null,
  failure: null, // why the latest answers are missing; the earlier ones stay
  isOverdue: false, // the server has been asked a while ago, and has not answered
  round: 0, // counts the polls
  isPaused: false,
};

/** Whether a failure says that there is no such thing, as opposed to that nothing could be learnt. */
export const isAbsence = (failure) => ["not_published", "bad_request"].includes(failure.code);

let timer, report, polledScope;
let latest = 0;
const scopeKey = () => JSON.stringify(scope());

async function poll() {
  clearTimeout(timer);
  const mine = ++latest;
  polledScope = scopeKey();
  timer = setTimeout(reportOverdue, OVERDUE_MS);
  const ask = (route, parameters) => get(address(route, parameters), AbortSignal.timeout(PATIENCE_MS));
  const [status, meta] = await Promise.allSettled([ask("status"), ask("snapshot", scope())]);
  if (mine !== latest) return;
  clearTimeout(timer);
  const failures = [meta.reason, status.reason].filter(Boolean);
  live.failure = failures.find((failure) => !isAbsence(failure)) ?? failures[0] ?? null;
  live.isOverdue = false;
  for (const [name, answer] of Object.entries({ status, meta })) {
    if (answer.value || isAbsence(answer.reason)) live[name] = answer.value ?? null;
  }
  live.round += 1;
  timer = setTimeout(pollIfWatched, EVERY_MS);
  report();
}

function reportOverdue() {
  live.isOverdue = true;
  report();
}

function pollIfWatched() {
  if (!live.isPaused && !document.hidden) poll();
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
  latest += 1; // an answer that is on its way must not end the pause
  clearTimeout(timer);
  report();
  pollIfWatched();
}
