// An OpenID provider on loopback, where anyone can sign in under any name. See launcher.py.
import { generateKeyPairSync, randomUUID } from "node:crypto";
import { createServer } from "node:http";
import { createRequire } from "node:module";
import { text } from "node:stream/consumers";

const { packages, port, audience, redirects, roles } = JSON.parse(process.argv[2]);
const { default: Provider } = await import(createRequire(`${packages}/`).resolve("oidc-provider"));
const issuer = `http://127.0.0.1:${port}`;

// The package's own sign-in page loads a font from the internet.
const SIGN_IN = `<!doctype html><title>Sign in</title>
<form method="post"><label>Name <input name="login" required></label> <button>Sign in</button></form>`;

function newKey(type) {
  const size = type === "ec" ? { namedCurve: "P-256" } : { modulusLength: 2048 };
  const key = generateKeyPairSync(type, size).privateKey.export({ format: "jwk" });
  return { ...key, kid: randomUUID(), use: "sig", alg: type === "ec" ? "ES256" : "RS256" };
}

function providerWith(keys) {
  return new Provider(issuer, {
    jwks: { keys },
    cookies: { keys: [randomUUID()] },
    clientDefaults: { id_token_signed_response_alg: keys[0].alg },
    clients: [{ client_id: "web", token_endpoint_auth_method: "none", redirect_uris: redirects }],
    clientBasedCORS: (_, origin) => redirects.some((uri) => new URL(uri).origin === origin),
    findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub }) }),
    extraTokenClaims: (_, token) => ({ roles: roles[token.accountId] ?? [] }),
    ttl: { AccessToken: 600, Grant: 600, IdToken: 600, Interaction: 600, Session: 600 },
    features: {
      devInteractions: { enabled: false },
      resourceIndicators: {
        defaultResource: () => audience,
        useGrantedResource: () => true,
        getResourceServerInfo: (_, resource) => ({
          scope: "",
          audience: resource,
          accessTokenFormat: "jwt",
          jwt: { sign: { alg: keys[0].alg, kid: keys[0].kid } },
        }),
      },
    },
  });
}

let keys = [newKey("rsa")];
let provider = providerWith(keys);

async function signIn(request, response) {
  const { params } = await provider.interactionDetails(request, response);
  if (request.method === "GET") return response.setHeader("content-type", "text/html").end(SIGN_IN);
  const accountId = new URLSearchParams(await text(request)).get("login");
  const grant = new provider.Grant({ accountId, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  const result = { login: { accountId }, consent: { grantId: await grant.save() } };
  await provider.interactionFinished(request, response, result);
}

function rotate(query, response) {
  keys = [newKey(query.get("type")), ...(query.get("keep") === "true" ? keys : [])];
  provider = providerWith(keys);
  response.end();
}

createServer((request, response) => {
  const { pathname, searchParams } = new URL(request.url, issuer);
  if (pathname === "/rotate") rotate(searchParams, response);
  else if (!pathname.startsWith("/interaction/")) provider.callback()(request, response);
  else signIn(request, response).catch((error) => response.writeHead(400).end(String(error)));
}).listen(port, "127.0.0.1", () => console.log("listening"));
