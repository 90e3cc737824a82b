// Small parts that several pages share.

import { path } from "./api.js";
import { fill, h, icon } from "./dom.js";
import { hue, words } from "./format.js";

const LONGEST_SHOWN = 20_000;

export const threadLink = (id) => path`#/threads/${id}`.replace(/\/=(\.\.?)$/, "/$1");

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

/** `columns` gives each heading's classes. */
export function table(label, columns, body) {
  const headings = Object.entries(columns).map(([text, classes]) =>
    h("th", { class: classes }, text),
  );
  return h("table.list", { "aria-label": label }, h("thead", h("tr", headings)), body);
}

/** Draws the start of a long text, and the rest on request. */
export function clipped(text, draw) {
  if (text.length <= LONGEST_SHOWN) return draw(text);
  const more = h("button.link", { onclick: () => fill(all, h("div.plain", text)) }, "Show all");
  const all = h("div", draw(text.slice(0, LONGEST_SHOWN)), more);
  return all;
}

export const pre = (text) => clipped(text, (shown) => h("pre", { tabindex: 0 }, shown));

/** A button that changes something. It rests while `work` runs, and shows what goes wrong. */
export function action(tag, label, work) {
  const button = h(`${tag}.writes`, { type: "button" }, label);
  button.addEventListener("click", async () => {
    button.disabled = true;
    try {
      await work();
    } catch (error) {
      toast(error.message);
    } finally {
      button.disabled = false;
    }
  });
  return button;
}

function toast(message) {
  const element = h("div.toast", { popover: "auto" }, trouble(message));
  (document.querySelector("dialog[open]") ?? document.body).append(element);
  element.showPopover();
  setTimeout(() => element.remove(), 8000);
}

/** Enter presses the button, and Shift+Enter starts a new line. */
export const enterPresses = (button) => (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  button.click();
};
