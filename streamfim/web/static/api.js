// Asking the server. Addresses are relative, so a proxy may add a prefix.

const PATIENCE_MS = 60_000;

export class Failure extends Error {
  constructor(code, message) {
    super(message);
    this.code = code;
  }
}

/** A list becomes a repeated parameter, and what is empty is left out. */
export function queryOf(parameters) {
  const pairs = Object.entries(parameters).flatMap(([name, values]) => [values].flat().map((value) => [name, value]));
  return new URLSearchParams(pairs.filter(([, value]) => value)).toString();
}

export const address = (route, parameters = {}) => `api/v1/${route}?${queryOf(parameters)}`;

export async function get(url, abort = new AbortController().signal) {
  const signal = AbortSignal.any([abort, AbortSignal.timeout(PATIENCE_MS)]);
  let response, body;
  try {
    response = await fetch(url, { signal });
    body = await response.json();
  } catch {
    throw new Failure("unreachable", "the server does not answer");
  }
  if (response.status === 401) location.reload(); // the session has ended, and the page now asks for the token
  if (response.status === 409) throw new Failure("replaced", body.message);
  if (!response.ok) throw new Failure(body.error, body.message ?? `the server answered ${response.status}`);
  return body;
}
