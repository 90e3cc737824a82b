"""The OpenAI Agents SDK, with its SQLite session in a file.

The history is read once a run and written once a worker. That is the least that keeps a
conversation: unlike the others, it cannot resume a run that was cut short.
"""

from contextlib import nullcontext

from agents import Agent, Runner, SQLiteSession, function_tool

from tests.benchmarks import work


@function_tool
async def lookup(topic: str) -> str:
    """Look up a topic."""
    return work.lookup(topic)


SUPERVISOR = Agent("supervisor", instructions=work.ROUTING, model=work.MODEL)
WORKERS = {
    name: Agent(name, instructions=f"You are {name}.", model=work.MODEL, tools=[lookup])
    for name in work.WORKERS
}


class Entry:
    def __init__(self):
        self._sessions = {}

    async def remember(self, thread, messages):
        self._sessions[thread] = session = SQLiteSession(thread, "sessions.db")
        await session.add_items([_user(work.message(n, "user", 200)) for n in range(messages)])

    async def supervise(self, thread):
        session = self._sessions[thread]
        history = await session.get_items()
        unsaved = [_user(work.QUESTION)]
        while True:
            choice = await Runner.run(SUPERVISOR, history + unsaved)
            if choice.final_output == "FINISH":
                return history[-1]["content"][0]["text"]
            result = await Runner.run(WORKERS[choice.final_output], history + unsaved)
            unsaved += [item.to_input_item() for item in result.new_items]
            await session.add_items(unsaved)
            history, unsaved = history + unsaved, []


def _user(text):
    return {"role": "user", "content": text}


def start():
    return nullcontext(Entry())
