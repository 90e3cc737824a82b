// OpenID Connect's code flow with PKCE. The token lasts as long as the tab.

const here = location.origin + location.pathname;

/** The access token, or null. On the way back from the provider, it finishes signing in. */
export async function accessToken(settings) {
  const returned = new URLSearchParams(location.search);
  const begun = JSON.parse(sessionStorage.getItem("signing-in"));
  if (begun && returned.get("state") === begun.state) {
    sessionStorage.removeItem("signing-in");
    history.replaceState(null, "", here);
    const body = new URLSearchParams({
      grant_type: "authorization_code",
      code: returned.get("code"),
      code_verifier: begun.verifier,
      client_id: settings.clientId,
      redirect_uri: here,
    });
    const response = await fetch((await provider(settings)).token_endpoint, { method: "POST", body });
    if (response.ok) sessionStorage.setItem("token", (await response.json()).access_token);
  }
  return sessionStorage.getItem("token");
}

export async function signIn(settings) {
  const begun = { state: random(), verifier: random() };
  sessionStorage.setItem("signing-in", JSON.stringify(begun));
  const challenge = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(begun.verifier));
  const url = new URL((await provider(settings)).authorization_endpoint);
  url.search = new URLSearchParams({
    response_type: "code",
    scope: "openid",
    client_id: settings.clientId,
    resource: settings.audience,
    redirect_uri: here,
    state: begun.state,
    code_challenge: base64url(challenge),
    code_challenge_method: "S256",
  });
  location.assign(url);
}

export function signOut() {
  sessionStorage.removeItem("token");
  location.reload();
}

async function provider({ issuer }) {
  return (await fetch(`${issuer.replace(/\/$/, "")}/.well-known/openid-configuration`)).json();
}

function random() {
  return base64url(crypto.getRandomValues(new Uint8Array(32)));
}

function base64url(bytes) {
  const base64 = btoa(String.fromCharCode(...new Uint8Array(bytes)));
  return base64.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
}
