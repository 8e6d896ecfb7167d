// The stream's one status as the dashboard shows it: a word for the mark, and the reasons behind it.

import { el } from "./dom.js";
import { instant, sentence, titleOf } from "./format.js";
import { isAbsence, live } from "./live.js";

const NO_STREAM = {
  state: "stopped",
  reasons: [
    {
      code: "empty",
      why: "The store holds nothing for this stream.",
      since: null,
      advice: "Start `streamfim run` with a --source and this store. If it held orders before, restore a backup.",
    },
  ],
};

export const isOutage = () => Boolean(live.failure) && !isAbsence(live.failure);

/** The state and its reasons, or null while the server's word on them is missing or old. */
export function verdict() {
  if (!live.round || live.isOverdue || isOutage()) return null;
  return live.status ?? NO_STREAM;
}

/** A run that has finished is stopped, but nothing is wrong with it. */
export const isFault = ({ code }) => code !== "finished";

export const isSlow = () => live.isOverdue || live.slowRequests.size > 0;

/** A pause hides nothing that is wrong. */
export function mark() {
  const { word, tone } = markOfStream();
  if (!live.isPaused) return { word, tone };
  return tone === "good" ? { word: "Paused", tone: "calm" } : { word: `Paused · ${word}`, tone };
}

function markOfStream() {
  if (isOutage()) return { word: "Offline", tone: "bad" };
  if (isSlow()) return { word: "No answer", tone: "warn" };
  if (!live.round) return { word: "Connecting", tone: "calm" };
  const { state, reasons } = verdict();
  return { word: titleOf(state), tone: state === "fresh" ? "good" : toneOf(reasons[0], state) };
}

function toneOf(reason, state) {
  if (!isFault(reason)) return "calm";
  return state === "stopped" ? "bad" : "warn";
}

/** `more` follows the reason: the advice under Health, and a link to there elsewhere. */
export function reasonNotice(reason, state, more) {
  const since = reason.since ? ` since ${instant(reason.since)} UTC` : "";
  const title = el("strong", {}, `${titleOf(state)}${since}.`);
  return el("p", { class: `notice ${toneOf(reason, state)}` }, title, " ", sentence(reason.why), " ", more);
}
