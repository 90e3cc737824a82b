import assert from "node:assert/strict";
import { approveAsStaff, headers, load, url } from "./common.mjs";

const { HttpAgent } = load("@ag-ui/client");
const newAgent = () => new HttpAgent({ url: `${url}/v1/ag-ui/clerk`, headers, threadId: "chat" });
const agent = newAgent();
const texts = ({ messages }) => messages.filter((m) => m.role !== "activity").map((m) => m.content);

async function run(parameters, on = agent) {
  const events = [];
  await on.runAgent(parameters, { onEvent: ({ event }) => void events.push(event) });
  return events;
}

function say(content) {
  agent.addMessage({ id: crypto.randomUUID(), role: "user", content });
  return run();
}

/** The client passes a stream that is cut short, so each turn checks its last event. */
function outcomeOf(events, type) {
  assert.equal(events.at(-1).type, "RUN_FINISHED");
  assert.equal(events.at(-1).outcome.type, type);
  return events.at(-1).outcome;
}

const resume = ({ id }, payload) => run({ resume: [{ interruptId: id, status: "resolved", payload }] });

let events = await say("Hello.");
outcomeOf(events, "success");
assert.ok(events.filter((event) => event.type === "TEXT_MESSAGE_CONTENT").length > 1);

const [question] = outcomeOf(await say("Cancel my order."), "interrupt").interrupts;
assert.equal(question.message, "Which order?");
const [confirmation] = outcomeOf(await resume(question, "1042"), "interrupt").interrupts;
assert.deepEqual(confirmation.metadata, { tool: "cancel_order", arguments: { order: "1042" } });

// The model's next call fails midway, and is tried again.
events = await resume(confirmation, { approved: true });
outcomeOf(events, "success");
assert.ok(events.some((event) => event.delta?.startsWith("Wrong")));
assert.equal(agent.messages.find((m) => m.role === "activity").content.text, "Cancelling.");

events = await say("Refund it.");
outcomeOf(events, "success");
assert.equal(events.at(-1).metadata.status, "waiting_for_staff");
await approveAsStaff("chat");
outcomeOf(await run(), "success");

const waiting = "This is waiting for staff. Write again later to see how it ended.";
const before = ["Hello.", "Hello there, how can I help?", "Cancel my order.", "Which order?"];
const after = ["One moment.", "It is cancelled.", "Refund it."];
assert.deepEqual(texts(agent), [...before, ...after, waiting, "It is refunded."]);

// A page that has just loaded is given the history.
const reloaded = newAgent();
outcomeOf(await run({}, reloaded), "success");
assert.deepEqual(texts(reloaded), [...before, "1042", ...after, "It is refunded."]);

events = await say("Break.");
assert.deepEqual([events.at(-1).type, events.at(-1).code], ["RUN_ERROR", "failed"]);
