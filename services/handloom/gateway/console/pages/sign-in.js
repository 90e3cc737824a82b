// Signs in with a pasted token, or at the OpenID provider by code and PKCE.

import { action } from "../actions.js";
import { randomId, send, token } from "../api.js";
import { h } from "../dom.js";
import { sentence, trouble } from "../widgets.js";

const ATTEMPT = "handloom.sign-in";
export const SIGNED_OUT = "handloom.signed-out";
const here = location.origin + location.pathname;

async function leaveFor(address) {
  if (!isSecureContext) throw new Error("Open the console over HTTPS to sign in this way.");
  const [state, verifier] = [randomId(16), randomId(32)];
  const digest = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(verifier));
  const challenge = btoa(String.fromCharCode(...new Uint8Array(digest)));
  const query = {
    redirect_uri: here,
    state,
    code_challenge: challenge.replaceAll("+", "-").replaceAll("/", "_").replace("=", ""),
    code_challenge_method: "S256",
    // Otherwise the provider would let the last person straight back in.
    ...(localStorage.getItem(SIGNED_OUT) && { prompt: "login" }),
  };
  sessionStorage.setItem(ATTEMPT, JSON.stringify({ state, verifier, place: location.hash }));
  location.assign(`${address}&${new URLSearchParams(query)}`);
}

/** If the provider has just sent the browser back, trades its code for a token. */
export async function finishSignIn() {
  const query = new URLSearchParams(location.search);
  if (!query.has("state")) return;
  const { state, verifier, place = "" } = JSON.parse(sessionStorage.getItem(ATTEMPT)) ?? {};
  sessionStorage.removeItem(ATTEMPT);
  history.replaceState(null, "", here + place);
  if (query.get("state") !== state) {
    if (token.get()) return;
    throw new Error("That sign-in did not begin in this tab. Try again.");
  }
  if (!query.has("code"))
    throw new Error(
      `The identity provider refused: ${query.get("error_description") ?? query.get("error")}`,
    );
  const proof = { code: query.get("code"), code_verifier: verifier, redirect_uri: here };
  const response = await send("sign-in", { method: "POST", body: JSON.stringify(proof) });
  token.set((await response.json()).access_token);
  localStorage.removeItem(SIGNED_OUT);
}

export async function signInPage(enter, problem) {
  const provider = await send("sign-in").then(
    (response) => response.json(),
    (error) => void (problem ??= error.message),
  );
  const input = h("input", {
    type: "password",
    required: true,
    autofocus: !provider,
    pattern: "[ -~]+",
  });
  function onsubmit(event) {
    event.preventDefault();
    token.set(input.value.trim());
    enter();
  }
  const hint = provider
    ? "Or give a gateway token."
    : "Open the link that `handloom dev` printed, or give a gateway token.";
  return h(
    "main.sign-in",
    h("img", { src: "console/icon.svg", alt: "" }),
    h("h1", "Sign in to Handloom"),
    trouble(problem),
    provider &&
      action("button.primary", `Continue with ${new URL(provider.address).hostname}`, () =>
        leaveFor(provider.address),
      ),
    h("p.muted", sentence(hint)),
    h(
      "form.stack",
      { onsubmit },
      h("label", "Token", input),
      h(provider ? "button" : "button.primary", "Sign in"),
    ),
  );
}
