// A part of the page that shows one answer of the server, or says why it cannot.

import { address, get } from "./api.js";
import { el, fill } from "./dom.js";
import { sentence } from "./format.js";
import { OVERDUE_MS, live, poll, redraw, togglePause } from "./live.js";

export const message = (title, text, ...more) => [title && el("strong", {}, title), text && el("p", {}, text), more];

export const snapshotIsGone = () =>
  message(
    "The paused snapshot is gone",
    "Newer rules have taken its place, so nothing more of it can be loaded.",
    el("button", { "data-key": "resume", onclick: togglePause }, "Resume"),
  );

/** Wait for an answer, and let the mark say so if that takes long. */
async function watched(request) {
  const timer = setTimeout(() => (live.slowRequests.add(request), redraw()), OVERDUE_MS);
  const [answer] = await Promise.allSettled([request]);
  clearTimeout(timer);
  if (live.slowRequests.delete(request)) setTimeout(redraw);
  return answer;
}

export class Panel {
  #frame;
  #content;
  #state = el("div", { class: "state", role: "status" });
  #draw;
  #explain;
  #asked = {}; // the request in hand, or the last
  #shownUrl = null;
  #data = null;

  /**
   * `draw(data)` fills the frame's child, or returns a message to show in its place.
   * `explain(failure)` may return a message for a failure that is no fault.
   */
  constructor(frame, draw, explain = () => null) {
    [this.#frame, this.#content, this.#draw, this.#explain] = [frame, frame.firstElementChild, draw, explain];
    frame.append(this.#state);
    this.#cover(el("p", {}, "Loading…"));
  }

  /** Show an answer of one snapshot, or say that it is gone. So the parts of a page never disagree for long. */
  showOf(snapshot, route, parameters) {
    return this.show(address(route, parameters), snapshot.id, address(route, { ...parameters, snapshot: snapshot.id }));
  }

  /** Ask again only if the address or the version has changed. What is shown stays until the answer comes. */
  async show(url, version, request = url) {
    const last = this.#asked;
    // A slow answer is never dropped for a newer snapshot, or on a busy stream none would ever arrive.
    const isCurrent = last.isPending || (last.failedIn ? last.failedIn === live.round : last.version === version);
    if (url === last.url && isCurrent) return this.#redraw();
    last.controller?.abort();
    const asked = (this.#asked = { url, version, controller: new AbortController(), isPending: true });
    this.#frame.ariaBusy = url !== last.url;
    const answer = await watched(get(request, asked.controller.signal));
    if (asked !== this.#asked) return;
    asked.isPending = this.#frame.ariaBusy = false;
    if (answer.value) {
      [this.#shownUrl, this.#data] = [url, answer.value];
      return this.#redraw();
    }
    const failure = answer.reason;
    if (failure.code === "replaced" && !live.isPaused) {
      asked.failedIn = live.round;
      return poll();
    }
    if (failure.code !== "replaced") asked.failedIn = live.round;
    // During an outage the last answer is still worth reading, and the page's notice says that it is old.
    if (url === this.#shownUrl && ["unreachable", "store_unavailable"].includes(failure.code)) return;
    this.#shownUrl = this.#data = null;
    const explanation = this.#explain(failure);
    if (failure.code === "replaced") return this.#cover(snapshotIsGone());
    this.#cover(explanation ?? message("This could not be loaded", sentence(failure.message)), !explanation);
  }

  say(what) {
    this.#asked.controller?.abort();
    [this.#asked, this.#shownUrl, this.#data, this.#frame.ariaBusy] = [{}, null, null, false];
    this.#cover(what);
  }

  #redraw() {
    if (!this.#data || this.#asked.url !== this.#shownUrl) return;
    this.#content.hidden = false; // a chart measures it
    this.#cover(this.#draw(this.#data));
  }

  #cover(what, hasFailed = false) {
    this.#state.classList.toggle("failed", hasFailed);
    fill(this.#state, what);
    [this.#state.hidden, this.#content.hidden] = [!what, Boolean(what)];
  }
}
