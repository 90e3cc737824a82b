// Small parts that several pages share.

import { path, queryOf } from "./api.js";
import { fill, h, icon } from "./dom.js";
import { date, hue, words } from "./format.js";

const LONGEST_SHOWN = 20_000;

export const threadLink = (id) => path`#/threads/${id}`.replace(/\/=(\.\.?)$/, "/$1");

export const link = (page, query, text) => h("a", { href: `#/${page}?${queryOf(query)}` }, text);

export const badge = (status, text = words(status)) =>
  h("span.badge", { "data-status": status }, text);

export const avatar = (name) =>
  h("span.avatar", { style: hue(name), "aria-hidden": "true" }, [...name][0].toUpperCase());

export const empty = (name, title, ...more) =>
  h(
    "div.empty",
    icon(name),
    h("h2", title),
    more.map((each) => h("p", each)),
  );

/** The gateway's messages put commands between backticks. */
export const sentence = (text) =>
  text.split("`").map((part, i) => (i % 2 ? h("code", part) : part));

export const trouble = (message) =>
  message && h("div.banner.bad", { role: "alert" }, icon("alert"), h("span", sentence(message)));

export const chip = (text) => h("span.chip", text);

export const labelChips = (labels) =>
  Object.entries(labels).map(([name, value]) => chip(`${name}=${value}`));

export const when = (time, text = date(time)) =>
  h("time", { datetime: time, title: date(time) }, text);

/** Draws the start of a long text, and the rest on request. */
export function clipped(text, draw) {
  if (text.length <= LONGEST_SHOWN) return draw(text);
  const onclick = () => fill(all, draw(text)).focus({ preventScroll: true });
  const more = h("button.link", { onclick }, "Show all");
  const all = h("div", { tabindex: -1 }, draw(text.slice(0, LONGEST_SHOWN)), more);
  return all;
}

export const pre = (text) => clipped(text, (shown) => h("pre", { tabindex: 0 }, shown));

/** Opens a dialog, which takes itself out of the page when it closes. */
export function modal(title, ...children) {
  const onclose = () => dialog.remove();
  const dialog = h("dialog", { "aria-label": title, onclose }, h("h2", title), children);
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

export const closer = (label = "Close") =>
  h("button", { onclick: (event) => event.target.closest("dialog").close() }, label);
