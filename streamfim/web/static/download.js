// Saving the rows on show as a file, from the same snapshot or not at all.

import { address } from "./api.js";
import { byId, el, fill } from "./dom.js";
import { live, poll } from "./live.js";

const TRIES = 5;
const FILE_NAME = /filename(?:\*=UTF-8''|=")([^";]+)/;

/** `snapshot()` gives the one that the page shows. Unless it is paused, the page first catches up with a newer one. */
export async function download(route, parameters, snapshot) {
  let response;
  fill(byId("download-notice"));
  try {
    for (let tries = 0; tries < TRIES; tries += 1) {
      response = await fetch(address(route, { ...parameters, snapshot: snapshot().id, output: "csv", bom: true }));
      if (response.status !== 409 || live.isPaused) break;
      await poll();
    }
    if (response.ok) return save(await response.blob(), response.headers.get("content-disposition"));
  } catch {
    response = null;
  }
  const isGone = response?.status === 409;
  const text = isGone ? "The snapshot on show is gone. Resume to download the newer one." : "The download failed.";
  fill(byId("download-notice"), el("p", { class: "notice warn" }, text));
}

function save(content, disposition) {
  const href = URL.createObjectURL(content);
  el("a", { href, download: decodeURIComponent(FILE_NAME.exec(disposition)[1]) }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
