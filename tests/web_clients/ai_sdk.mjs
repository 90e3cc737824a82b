import assert from "node:assert/strict";
import { approveAsStaff, headers, load, url } from "./common.mjs";

const ai = load("ai");
let body;

/** Keeps each response, because the client passes a stream that is cut short. */
async function recording(...request) {
  const response = await fetch(...request);
  body = response.clone().text();
  return response;
}

async function frames(lastType) {
  const lines = (await body).split("\n").filter((line) => line.startsWith("data: "));
  assert.equal(lines.pop(), "data: [DONE]");
  const parsed = lines.map((line) => JSON.parse(line.slice(6)));
  assert.equal(parsed.at(-1).type, lastType);
  return parsed;
}

// `useChat` is this class, with React's state in place of this one.
class Chat extends ai.AbstractChat {}
function newChat() {
  const state = {
    status: "ready",
    messages: [],
    pushMessage: (message) => (state.messages = [...state.messages, message]),
    popMessage: () => (state.messages = state.messages.slice(0, -1)),
    replaceMessage: (index, message) => (state.messages = state.messages.with(index, message)),
    snapshot: structuredClone,
  };
  const api = `${url}/v1/ai-sdk/clerk`;
  const transport = new ai.DefaultChatTransport({ api, headers, fetch: recording });
  return new Chat({ id: "chat", state, transport });
}

const chat = newChat();
const parts = (type, of = chat) => of.lastMessage.parts.filter((part) => part.type === type);
const texts = (of) => parts("text", of).map((part) => part.text);
const isToBeSent = () => ai.lastAssistantMessageIsCompleteWithApprovalResponses(chat);

await chat.sendMessage({ text: "Hello." });
assert.ok((await frames("finish")).filter((frame) => frame.type === "text-delta").length > 1);
assert.deepEqual(texts(), ["Hello there, how can I help?"]);

await chat.sendMessage({ text: "Cancel my order." });
assert.equal((await frames("finish")).at(-1).messageMetadata.status, "waiting_for_user");
assert.deepEqual(texts(), ["Which order?"]);

await chat.sendMessage({ text: "1042" });
await frames("finish");
const [call] = parts("dynamic-tool");
assert.deepEqual([call.toolName, call.input], ["cancel_order", { order: "1042" }]);
await chat.addToolApprovalResponse({ id: call.approval.id, approved: true });
assert.ok(isToBeSent());

// The model's next call fails midway. Sent text cannot be withdrawn, so that is an error.
await chat.sendMessage();
await frames("error");
assert.match(chat.error.message, /cut off/);
assert.equal(parts("dynamic-tool")[0].state, "output-available");
assert.ok(!isToBeSent());

// The run went on, and regenerating fetches its reply without making any call again.
await chat.regenerate();
await frames("finish");
assert.deepEqual(texts(), ["One moment.", "It is cancelled."]);

await chat.sendMessage({ text: "Refund it." });
assert.equal((await frames("finish")).at(-1).messageMetadata.status, "waiting_for_staff");
await approveAsStaff("chat");

// A page that is loaded in mid-reply picks the reply up.
const sending = chat.sendMessage({ text: "Thanks." });
while (!texts().at(-1)?.startsWith("You")) await new Promise((done) => setTimeout(done, 10));
const reloaded = newChat();
await Promise.all([sending, reloaded.resumeStream()]);
await frames("finish");
assert.deepEqual(texts(), ["It is refunded.", "You are very welcome, as ever."]);
assert.deepEqual(texts(reloaded), ["You are very welcome, as ever."]);

await chat.sendMessage({ text: "Break." });
await frames("error");
assert.equal(chat.error.message, "The run is failed, so it has no answer.");
