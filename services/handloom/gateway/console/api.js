// The gateway's API. The token travels in a header, and never in an address.

import { parse } from "./format.js";

export const TOKEN_KEY = "handloom.token";
const PATIENCE = 20_000;

export const token = {
  get: () => localStorage.getItem(TOKEN_KEY),
  set: (value) => localStorage.setItem(TOKEN_KEY, value),
  forget: () => localStorage.removeItem(TOKEN_KEY),
};

export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** A template tag that encodes each id, as in path`threads/${id}`. */
export const path = (parts, ...ids) =>
  String.raw(parts, ...ids.map((id) => (/^\.\.?$/.test(id) ? `=${id}` : encodeURIComponent(id))));

/** A refusal's status is 0 if no answer came. */
export async function send(address, options) {
  const headers = { Authorization: `Bearer ${token.get()}`, "Content-Type": "application/json" };
  const response = await fetch(address, {
    headers,
    signal: AbortSignal.timeout(PATIENCE),
    ...options,
  }).catch(() => {
    const doubt = options?.method ? " This may or may not have happened." : "";
    throw new Refusal(0, `The gateway did not answer.${doubt}`);
  });
  if (response.ok) return response;
  if (response.status === 401) dispatchEvent(new Event("signedout"));
  const problem = await response.json().catch(() => null);
  const message = problem?.error?.message ?? `The gateway answered ${response.status}.`;
  throw new Refusal(response.status, message);
}

/** Leaves out what is empty, and repeats the name of a list for each of its items. */
export const queryOf = (values) =>
  new URLSearchParams(
    Object.entries(values).flatMap(([name, value]) =>
      [value].flat().flatMap((each) => (each ? [[name, each]] : [])),
    ),
  );

export const get = async (address, query = {}, options = {}) =>
  parse(await (await send(`v1/${address}?${queryOf(query)}`, options)).text());

export async function post(address, body = {}, options = {}) {
  const request = { method: "POST", body: JSON.stringify(body), ...options };
  return JSON.parse((await (await send(`v1/${address}`, request)).text()) || "null");
}

export const remove = (address) => post(address, {}, { method: "DELETE", body: null });

/** Saves a file. Its own type is dropped, so that the browser never shows it with our origin. */
export async function download(address, name) {
  const content = await (await send(`v1/${address}`, { signal: null })).arrayBuffer();
  const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  URL.revokeObjectURL(href);
}

export const randomId = (bytes = 6) =>
  [...crypto.getRandomValues(new Uint8Array(bytes))]
    .map((byte) => byte.toString(16).padStart(2, "0"))
    .join("");

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** Calls `work` every so often while the tab is in view, until `signal` is aborted. */
export async function poll(signal, ms, work) {
  for (let first = true; !signal.aborted; first = false) {
    if (first || !document.hidden) await work();
    await sleep(ms);
  }
}

/** Follows a thread from its start, and resumes after the last event whenever the stream ends. */
export async function follow(id, signal, on) {
  let after = 0;
  while (!signal.aborted) {
    // A browser allows six connections to a host, so a tab out of view gives up its own.
    const visible = new AbortController();
    const either = AbortSignal.any([signal, visible.signal]);
    document.addEventListener("visibilitychange", () => visible.abort(), { signal: either });
    // After an outage, the connection may look open and be dead.
    addEventListener("reconnected", () => visible.abort(), { signal: either });
    try {
      if (document.hidden && after) continue;
      const address = path`v1/threads/${id}/transcript?after=${after}`;
      const response = await send(address, { signal: either });
      on.connection(null);
      for await (const [name, data] of frames(response.body)) {
        if (name === "updates") after = data.at(-1).event.position;
        on[name]?.(data);
      }
    } catch (error) {
      if (!either.aborted) on.connection(error);
      if (error.status >= 400 && error.status < 500) return;
    } finally {
      visible.abort();
      await sleep(500);
    }
  }
}

async function* frames(body) {
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  let [line, name] = ["", ""];
  for (let read = await reader.read(); !read.done; read = await reader.read()) {
    const pieces = read.value.split("\n");
    const rest = pieces.pop();
    for (const piece of pieces) {
      line += piece;
      if (line.startsWith("event: ")) name = line.slice(7);
      if (line.startsWith("data: ")) yield [name, parse(line.slice(6))];
      line = "";
    }
    line += rest;
  }
}
