// Signs in, and keeps the page and its drafts through a restart, an outage or a new token.

import { get, sleep, token, TOKEN_KEY } from "./api.js";
import { fill, h } from "./dom.js";
import { drafts } from "./drafts.js";
import { frame, THEME } from "./frame.js";
import { finishSignIn, SIGNED_OUT, signInPage } from "./pages/sign-in.js";
import { trouble } from "./widgets.js";

const press = (selector) => () => document.querySelector(selector)?.click();
const SHORTCUTS = {
  n: press("[data-access=full] nav .primary"),
  "/": () => document.querySelector("[type=search], .composer textarea")?.focus(),
  t: press("nav [href='#/threads']"),
  i: press("nav [href='#/inbox']"),
  a: press("nav [href='#/agents']"),
};

let session = new AbortController();

/** Asks until the gateway answers. Null if it refuses the token. */
async function identify(signal) {
  while (token.get() && !signal.aborted) {
    try {
      return await get("about");
    } catch (error) {
      if (error.status === 401) break;
      const waiting = trouble(`${error.message} Trying again…`);
      if (!signal.aborted) fill(document.body, h("main.sign-in", h("h1", "Handloom"), waiting));
      await sleep(1000);
    }
  }
  return null;
}

/** `place` is where to go after a link that holds a token. */
async function enter({ problem, place = "#/threads" } = {}) {
  session.abort();
  const { signal } = (session = new AbortController());
  const [linked, stored] = [location.hash.match(/^#token=(.+)/)?.[1], token.get()];
  if (linked) {
    token.set(linked);
    history.replaceState(null, "", place);
  }
  let about = await identify(signal);
  if (!about && linked && stored) {
    // An old link must not sign anyone out.
    token.set(stored);
    about = await identify(signal);
  }
  if (token.get()) problem ??= "That token was refused.";
  const form = !about && (await signInPage(enter, problem));
  if (signal.aborted) return;
  if (form) return fill(document.body, form).querySelector("[autofocus]")?.focus();
  drafts.belongTo(about.name);
  frame(about, signal, signOut);
  const expired = "Your sign-in has expired. Sign in again to carry on where you were.";
  addEventListener("signedout", () => enter({ problem: expired }), { signal });
}

function signOut() {
  token.forget();
  drafts.belongTo("");
  localStorage.setItem(SIGNED_OUT, "yes");
  enter();
}

addEventListener("hashchange", ({ oldURL }) => {
  if (location.hash.startsWith("#token=")) enter({ place: new URL(oldURL).hash || undefined });
});
// Another tab has signed in or out.
addEventListener("storage", ({ key }) => key === TOKEN_KEY && enter());
addEventListener("keydown", (event) => {
  const typing = event.target.closest("input, textarea, select, dialog");
  if (typing || event.ctrlKey || event.metaKey || event.altKey || !SHORTCUTS[event.key]) return;
  event.preventDefault();
  SHORTCUTS[event.key]();
});
document.documentElement.dataset.theme = localStorage.getItem(THEME) ?? "";
finishSignIn().then(enter, (error) => enter({ problem: error.message }));
