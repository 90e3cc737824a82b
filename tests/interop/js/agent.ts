// An agent on the official JS SDK. It prints each task that it starts or cancels.
// A task whose brief says "slowly" goes on only once the file `go` exists.
import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { AgentCard, Task, TaskArtifactUpdateEvent, TaskStatusUpdateEvent } from "@a2a-js/sdk";
import { AgentEvent, type AgentExecutor, DefaultRequestHandler, InMemoryTaskStore } from "@a2a-js/sdk/server";
import { agentCardHandler, jsonRpcHandler, UserBuilder } from "@a2a-js/sdk/server/express";
import express from "express";

const port = Number(process.argv[2]);
const card = AgentCard.fromJSON({
  name: "tech",
  description: "Fixes routers, in TypeScript.",
  version: "1",
  capabilities: { streaming: true },
  supportedInterfaces: [{ url: `http://127.0.0.1:${port}/rpc`, protocolBinding: "JSONRPC", protocolVersion: "1.0" }],
});
const contexts = new Map<string, string>();

const status = (taskId: string, state: string, question?: string) => {
  const message = question && { messageId: crypto.randomUUID(), role: "ROLE_AGENT", parts: [{ text: question }] };
  const update = { taskId, contextId: contexts.get(taskId), status: { state, message } };
  return AgentEvent.statusUpdate(TaskStatusUpdateEvent.fromJSON(update));
};

const executor: AgentExecutor = {
  async execute({ taskId, contextId, task, userMessage }, bus) {
    const { content } = userMessage.parts[0];
    const brief = content?.$case === "text" ? content.value : "";
    const write = (text: string, append: boolean) => {
      const update = { taskId, contextId, append, artifact: { artifactId: "fix", parts: [{ text }] } };
      bus.publish(AgentEvent.artifactUpdate(TaskArtifactUpdateEvent.fromJSON(update)));
    };
    if (!task) console.log("started", taskId);
    contexts.set(taskId, contextId);
    bus.publish(AgentEvent.task(task ?? Task.fromJSON({ id: taskId, contextId, status: { state: "TASK_STATE_SUBMITTED" } })));
    bus.publish(status(taskId, "TASK_STATE_WORKING"));
    if (brief.includes("ask")) return bus.publish(status(taskId, "TASK_STATE_INPUT_REQUIRED", "Which router?"));
    write("TypeScript fixed: ", false);
    while (brief.includes("slowly") && !existsSync("go")) await sleep(20);
    write(brief, true);
    bus.publish(status(taskId, "TASK_STATE_COMPLETED"));
  },
  async cancelTask(taskId, bus) {
    console.log("cancelled", taskId);
    bus.publish(status(taskId, "TASK_STATE_CANCELED"));
  },
};

const requestHandler = new DefaultRequestHandler(card, new InMemoryTaskStore(), executor);
express()
  .use("/.well-known/agent-card.json", agentCardHandler({ agentCardProvider: requestHandler }))
  .use("/rpc", jsonRpcHandler({ requestHandler, userBuilder: UserBuilder.noAuthentication }))
  .listen(port, "127.0.0.1", () => console.log("listening"));
