// A part of the page that shows one answer of the server, or says why it cannot.

import { get } from "./api.js";
import { el, fill } from "./dom.js";
import { sentence } from "./format.js";
import { live } from "./live.js";

export const message = (title, text, ...more) => [el("strong", {}, title), text && el("p", {}, text), more];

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

  /** Ask again only if the address or the version has changed. What is shown stays until the answer comes. */
  async show(url, version = live.meta?.id) {
    const last = this.#asked;
    // A slow answer is never dropped for a newer snapshot, or on a busy stream none would ever arrive.
    const isCurrent = last.isPending || (last.failedIn ? last.failedIn === live.round : last.version === version);
    if (url === last.url && isCurrent) return this.#redraw();
    last.controller?.abort();
    const asked = (this.#asked = { url, version, controller: new AbortController(), isPending: true });
    this.#frame.ariaBusy = url !== last.url;
    const [answer] = await Promise.allSettled([get(url, asked.controller.signal)]);
    if (asked !== this.#asked) return;
    asked.isPending = this.#frame.ariaBusy = false;
    if (answer.value) {
      [this.#shownUrl, this.#data] = [url, answer.value];
      return this.#redraw();
    }
    asked.failedIn = live.round;
    const failure = answer.reason;
    // During an outage the last answer is still worth reading, and the page's notice says that it is old.
    if (url === this.#shownUrl && ["unreachable", "store_unavailable"].includes(failure.code)) return;
    this.#shownUrl = this.#data = null;
    const explanation = this.#explain(failure);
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
