// Signs in, draws the frame, and shows the page that the address names.

import { get, poll, token } from "./api.js";
import { fill, h, icon, slot } from "./dom.js";
import { newTask } from "./new-task.js";
import { agentsPage } from "./pages/agents.js";
import { inboxPage } from "./pages/inbox.js";
import { signInPage } from "./pages/sign-in.js";
import { threadsPage } from "./pages/threads.js";
import { threadPage } from "./thread/page.js";

const PAGES = { threads: threadsPage, inbox: inboxPage, agents: agentsPage };
const THEME = "handloom.theme";
const SHORTCUTS = {
  n: () => document.querySelector("nav .primary")?.click(),
  "/": () => document.querySelector("[type=search], .composer textarea")?.focus(),
  t: () => (location.hash = "#/threads"),
  i: () => (location.hash = "#/inbox"),
  a: () => (location.hash = "#/agents"),
};

const root = document.documentElement;
let session = new AbortController();

function restart() {
  session.abort();
  session = new AbortController();
  return session.signal;
}

async function enter() {
  const linked = location.hash.match(/^#token=(.+)/);
  if (linked) {
    token.set(linked[1]);
    history.replaceState(null, "", "#/threads");
  }
  const signal = restart();
  try {
    if (!token.get()) return fill(document.body, signInPage(enter));
    frame(await get("about"), signal);
  } catch (error) {
    const refused = error.status === 401;
    fill(document.body, signInPage(enter, refused ? "That token was refused." : error.message));
  } finally {
    document.querySelector("[autofocus]")?.focus();
  }
}

function signOut() {
  token.forget();
  enter();
}

function switchTheme() {
  const dark = matchMedia("(prefers-color-scheme: dark)").matches;
  const now = root.dataset.theme || (dark ? "dark" : "light");
  localStorage.setItem(THEME, (root.dataset.theme = now === "dark" ? "light" : "dark"));
}

function frame(about, signal) {
  const [main, waiting] = [h("main"), h("span.count")];
  const label = (name) => h("span.label", name[0].toUpperCase() + name.slice(1));
  const links = Object.keys(PAGES).map((name) =>
    h("a", { href: `#/${name}` }, icon(name), label(name), name === "inbox" && waiting),
  );
  const nav = h(
    "nav",
    h("div.brand", h("img", { src: "console/icon.svg", alt: "" }), label("Handloom")),
    about.access === "full" &&
      h("button.primary", { onclick: newTask }, icon("plus"), label("New task")),
    links,
    h("div.tenant.label", `Tenant ${about.tenant}`, about.access === "read" && " · read-only"),
    h("button.quiet", { onclick: switchTheme }, icon("theme"), label("Switch theme")),
    h("button.quiet", { onclick: signOut }, icon("leave"), label("Sign out")),
  );
  document.body.dataset.access = about.access;
  fill(document.body, nav, main);

  let visit = new AbortController();
  function route() {
    const [, page, id] = location.hash.split("/");
    const name = Object.hasOwn(PAGES, page) ? page : "threads";
    visit.abort();
    visit = new AbortController();
    const context = { about, signal: AbortSignal.any([signal, visit.signal]) };
    for (const link of links) link.ariaCurrent = link.hash === `#/${name}` ? "page" : null;
    document.title = `${label(name).textContent} · Handloom`;
    fill(main, id ? threadPage(decodeURIComponent(id), context) : PAGES[name](context));
  }
  addEventListener("hashchange", route, { signal });
  addEventListener("signedout", enter, { signal });
  route();

  const show = slot(waiting, (text) => text);
  async function countWaiting() {
    const page = await get("inbox", { limit: 20 }).catch(() => null);
    show(page?.items.length ? `${page.items.length}${page.cursor ? "+" : ""}` : "");
  }
  addEventListener("answered", countWaiting, { signal });
  poll(signal, 3000, countWaiting);
}

addEventListener("hashchange", () => location.hash.startsWith("#token=") && enter());
addEventListener("keydown", (event) => {
  const typing = event.target.closest("input, textarea, select, dialog");
  if (typing || event.ctrlKey || event.metaKey || event.altKey || !SHORTCUTS[event.key]) return;
  event.preventDefault();
  SHORTCUTS[event.key]();
});
root.dataset.theme = localStorage.getItem(THEME) ?? "";
enter();
