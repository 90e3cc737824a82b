// Uses a team through two gateways with the official JS client, and prints what it saw as JSON.
import { CancelTaskRequest, GetTaskRequest, SendMessageRequest, Task, TaskState } from "@a2a-js/sdk";
import { ClientFactory, DefaultAgentCardResolver, JsonRpcTransportFactory, RestTransportFactory } from "@a2a-js/sdk/client";

const [binding, ...urls] = process.argv.slice(2);
const fetchImpl: typeof fetch = (input, init) => {
  const headers = new Headers(init?.headers);
  headers.set("Authorization", `Bearer ${process.env.TOKEN}`);
  return fetch(input, { ...init, headers });
};
const factory = new ClientFactory({
  transports: [binding === "JSONRPC" ? new JsonRpcTransportFactory({ fetchImpl }) : new RestTransportFactory({ fetchImpl })],
  cardResolver: new DefaultAgentCardResolver({ fetchImpl }),
});
const [first, second] = await Promise.all(urls.map((url) => factory.createFromUrl(`${url}/`)));

const say = (text: string, taskId = "") =>
  SendMessageRequest.fromJSON({ message: { messageId: crypto.randomUUID(), role: "ROLE_USER", taskId, parts: [{ text }] } });

const asking = (await first.sendMessage(say("Book a table."))) as Task;
const streamed = [];
for await (const { payload } of second.sendMessageStream(say("Four.", asking.id))) streamed.push(payload!);
const done = await first.getTask(GetTaskRequest.fromJSON({ id: asking.id }));

const unwanted = (await first.sendMessage(say("Book another."))) as Task;
const cancelled = await second.cancelTask(CancelTaskRequest.fromJSON({ id: unwanted.id }));

console.log(JSON.stringify({
  states: [asking, done, cancelled].map((task) => TaskState[task.status!.state]),
  question: asking.status?.message?.parts[0].content?.value,
  output: done.artifacts[0].parts[0].content?.value,
  firstStreamed: streamed[0].$case,
  lastStreamed: TaskState[(streamed.at(-1)!.value as Task).status!.state],
}));
