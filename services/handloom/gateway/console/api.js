// The gateway's API. The token travels in a header, and never in an address.

import { parse } from "./format.js";

const KEY = "handloom.token";

export const token = {
  get: () => localStorage.getItem(KEY),
  set: (value) => localStorage.setItem(KEY, value),
  forget: () => localStorage.removeItem(KEY),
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

async function send(address, options) {
  const headers = { Authorization: `Bearer ${token.get()}`, "Content-Type": "application/json" };
  const response = await fetch(`v1/${address}`, { headers, ...options }).catch(() => {
    throw new Refusal(0, "The gateway cannot be reached.");
  });
  if (response.ok) return response;
  if (response.status === 401) dispatchEvent(new Event("signedout"));
  const problem = await response.json().catch(() => null);
  const message = problem?.error?.message ?? `The gateway answered ${response.status}.`;
  throw new Refusal(response.status, message);
}

export async function get(address, query = {}) {
  const given = new URLSearchParams(Object.entries(query).filter(([, value]) => value));
  return parse(await (await send(`${address}?${given}`)).text());
}

export const post = async (address, body = {}) =>
  (await send(address, { method: "POST", body: JSON.stringify(body) })).json();

/** Saves a file. Its own type is dropped, so that the browser never shows it with our origin. */
export async function download({ thread_id, id, name }) {
  const content = await (await send(path`threads/${thread_id}/files/${id}`)).arrayBuffer();
  const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  URL.revokeObjectURL(href);
}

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
    try {
      if (document.hidden && after) continue;
      const address = path`threads/${id}/transcript?after=${after}`;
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
