// Draws the navigation, shows the page that the address names, and warns when the gateway is away.

import { get, poll } from "./api.js";
import { fill, h, icon, slot } from "./dom.js";
import { clock } from "./format.js";
import { newTask } from "./new-task.js";
import { agentsPage } from "./pages/agents.js";
import { costsPage } from "./pages/costs.js";
import { inboxPage } from "./pages/inbox.js";
import { memoryPage } from "./pages/memory.js";
import { releasesPage } from "./pages/releases.js";
import { schedulesPage } from "./pages/schedules.js";
import { threadsPage } from "./pages/threads.js";
import { threadPage } from "./thread/page.js";
import { trouble } from "./widgets.js";

const PAGES = {
  threads: threadsPage,
  inbox: inboxPage,
  agents: agentsPage,
  releases: releasesPage,
  schedules: schedulesPage,
  memory: memoryPage,
  costs: costsPage,
};
export const THEME = "handloom.theme";
const SILENCE = 3000;

function switchTheme() {
  const { dataset } = document.documentElement;
  const dark = matchMedia("(prefers-color-scheme: dark)").matches;
  const now = dataset.theme || (dark ? "dark" : "light");
  localStorage.setItem(THEME, (dataset.theme = now === "dark" ? "light" : "dark"));
}

/** A link that was cut short may not decode, and then names no thread. */
function decoded(id) {
  try {
    return decodeURIComponent(id);
  } catch {
    return id;
  }
}

const whoAmI = () => get("about", {}, { signal: AbortSignal.timeout(SILENCE) });

/** A gateway that hangs closes no connection, so only asking it shows that it is away. */
function connectionNotice(signal) {
  const notice = h("div.notice");
  const show = slot(notice, trouble);
  let heard = Date.now();
  poll(signal, 1500, async () => {
    if (await whoAmI().catch(() => null)) {
      if (notice.firstChild) dispatchEvent(new Event("reconnected"));
      heard = Date.now();
      show(null);
    } else {
      show(`The connection was lost. This is how things stood at ${clock(heard)}. Trying again…`);
    }
  });
  return notice;
}

export function frame(about, signal, signOut) {
  const pages = about.access === "user" ? { inbox: inboxPage } : PAGES;
  const [main, waiting] = [h("main", { tabindex: -1 }), h("span.count")];
  const label = (name) => h("span.label", name[0].toUpperCase() + name.slice(1));
  const links = Object.keys(pages).map((name) =>
    h("a", { href: `#/${name}` }, icon(name), label(name), name === "inbox" && waiting),
  );
  const roles = [{ full: "operator", read: "read-only" }[about.access], ...about.roles];
  const nav = h(
    "nav",
    h("div.brand", h("img", { src: "console/icon.svg", alt: "" }), label("Handloom")),
    h("button.primary.writes", { onclick: newTask }, icon("plus"), label("New task")),
    links,
    h(
      "div.tenant.label",
      h(
        "div",
        h("b", about.name),
        roles.map((role) => role && role !== "staff" && ` · ${role}`),
      ),
      `Tenant ${about.tenant}`,
    ),
    h("button.quiet", { onclick: switchTheme }, icon("theme"), label("Switch theme")),
    h("button.quiet", { onclick: signOut }, icon("leave"), label("Sign out")),
  );
  document.body.dataset.access = about.access;
  fill(document.body, nav, main, connectionNotice(signal));

  let visit = new AbortController();
  function route() {
    if (location.hash.startsWith("#token=")) return;
    const [, place, search] = location.hash.match(/^([^?]*)\??(.*)/);
    const [, page, id] = place.split("/");
    const name = Object.hasOwn(pages, page) ? page : Object.keys(pages)[0];
    visit.abort();
    visit = new AbortController();
    const query = new URLSearchParams(search);
    const context = { about, query, signal: AbortSignal.any([signal, visit.signal]) };
    for (const link of links) link.ariaCurrent = link.hash === `#/${name}` ? "page" : null;
    document.title = `${label(name).textContent} · Handloom`;
    fill(main, id ? threadPage(decoded(id), context) : pages[name](context));
    main.focus();
  }
  addEventListener("hashchange", route, { signal });
  route();

  const show = slot(waiting, (text) => text);
  async function countWaiting() {
    const page = await get("inbox", { limit: 20 }).catch(() => null);
    if (page) show(page.items.length ? `${page.items.length}${page.cursor ? "+" : ""}` : "");
  }
  addEventListener("answered", countWaiting, { signal });
  poll(signal, 3000, countWaiting);
}
