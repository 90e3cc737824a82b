// The page keeps no history. It follows one thread in the user view, and draws what it hears.

import { accessToken, signIn, signOut } from "./sign-in.js";

// An end user's thread ids are private, so this one names another thread for each customer.
const THREAD_ID = "support";
const THREAD = `/threads/${THREAD_ID}`;
const STATUSES = {
  running: "Working on it…",
  waiting_for_staff: "Waiting for a member of staff. You can close this page and come back.",
  waiting: "Waiting. You can close this page and come back.",
  incomplete: "Sorry, we could not finish that.",
  failed: "Sorry, something went wrong. Please try again.",
};

const settings = await (await fetch("settings.json")).json();
const token = await accessToken(settings);
const byId = (id) => document.getElementById(id);
let position = 0;
let question = null;
let following = false;

async function request(path, body) {
  const response = await fetch(`${settings.gateway}/v1${path}`, {
    method: body ? "POST" : "GET",
    headers: { Authorization: `Bearer ${token}`, "Content-Type": "application/json" },
    body: JSON.stringify(body),
  });
  if (response.status === 401) signOut();
  if (response.ok) return response;
  throw new Error((await response.json()).error.message, { cause: response.status });
}

/** Does what the customer asked for, and says so if that fails. */
async function attempt(action) {
  byId("problem").textContent = "";
  await action().catch((error) => (byId("problem").textContent = error.message));
}

async function follow() {
  if (following) return;
  following = true;
  while (following) {
    try {
      for await (const item of itemsOf(await request(`${THREAD}/stream?after=${position}`))) {
        show[item.kind]?.(item);
        position = item.position ?? position;
      }
    } catch (error) {
      // There is no thread until the first message. After any other trouble, it tries again.
      following = error.cause !== 404;
    }
    if (following) await new Promise((done) => setTimeout(done, 2000));
  }
}

/** `EventSource` cannot send a token, so this reads the server-sent events itself. */
async function* itemsOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let read = await reader.read(); !read.done; read = await reader.read()) {
    const lines = (rest + read.value).split("\n");
    rest = lines.pop();
    for (const line of lines) if (line.startsWith("data: ")) yield JSON.parse(line.slice(6));
  }
}

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** An item replaces the earlier one with its id. Text is only ever added as text. */
function put(item, className, ...children) {
  const id = `item-${item.id}`;
  const entry = element("li", { id, className }, ...children);
  if (byId(id)) byId(id).replaceWith(entry);
  else byId("conversation").append(entry);
  entry.scrollIntoView({ block: "nearest" });
}

function button(label, className, action) {
  return element("button", { className, onclick: () => attempt(action) }, label);
}

async function download(file) {
  const href = URL.createObjectURL(await (await request(`${THREAD}/files/${file.id}`)).blob());
  element("a", { href, download: file.name }).click();
  URL.revokeObjectURL(href);
}

const show = {
  message: (item) => put(item, item.role, item.text),
  text(item) {
    const shown = byId(`item-${item.id}`);
    if (item.offset) shown.append(item.text);
    else if (item.text) put(item, "assistant writing", item.text);
    else shown?.remove();
  },
  question(item) {
    question = item.state === "open" ? item : null;
    if (!item.repeats) put(item, "assistant", item.text);
  },
  confirmation(item) {
    const answer = (verb) => () => request(`${THREAD}/requests/${item.id}/${verb}`, {});
    const choices = [button("Confirm", "", answer("approve")), button("No", "quiet", answer("reject"))];
    const details = Object.entries(item.arguments ?? {}).map(
      ([name, value]) => `\n${name}: ${typeof value === "string" ? value : JSON.stringify(value)}`,
    );
    const title = element("strong", {}, item.tool.replaceAll("_", " "));
    const state = element("p", {}, ...(item.state === "open" ? choices : [item.state]));
    put(item, "card", title, ...details, state);
  },
  file: (item) => put(item, "card", button(item.name, "quiet", () => download(item))),
  progress: (item) => (byId("status").textContent = item.text),
  status(item) {
    const pending = item.awaits_staff ? STATUSES.waiting_for_staff : "";
    if (item.status !== "queued") byId("status").textContent = STATUSES[item.status] ?? pending;
  },
};

async function send(form) {
  const text = form.elements.text.value;
  if (question) await request(`${THREAD}/requests/${question.id}/resolve`, { answer: text });
  else await request("/runs", { team: settings.team, task: text, thread_id: THREAD_ID });
  form.reset();
  follow();
}

byId("sign-in").onclick = () => attempt(() => signIn(settings));
byId("sign-out").onclick = signOut;
byId("composer").onsubmit = (event) => {
  event.preventDefault();
  attempt(() => send(event.target));
};
byId("welcome").hidden = Boolean(token);
byId("composer").hidden = byId("sign-out").hidden = !token;
if (token) follow();
