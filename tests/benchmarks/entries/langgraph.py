"""LangGraph on Postgres, with or without its delta channel, or with no checkpointer at all."""

import operator
from contextlib import asynccontextmanager
from functools import cached_property
from itertools import chain
from types import SimpleNamespace
from typing import Annotated, TypedDict

from langchain_core.messages import HumanMessage, SystemMessage, ToolMessage
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.channels.delta import DeltaChannel
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from langgraph.graph import END, START, StateGraph
from langgraph.types import Command, Send
from psycopg.rows import dict_row
from psycopg_pool import AsyncConnectionPool

from tests.benchmarks import work
from tests.benchmarks.entries.graphs import Graphs

LIBRARY = SimpleNamespace(StateGraph=StateGraph, START=START, END=END, Send=Send, Command=Command)


class Entry(Graphs):
    def __init__(self, saver, appending):
        super().__init__(LIBRARY, saver, appending)
        self._saver = saver
        self._appending = appending

    @cached_property
    def _team(self):
        return _supervised(self._appending).compile(checkpointer=self._saver)

    async def remember(self, thread, messages):
        history = [HumanMessage(work.message(turn, "user", 200)) for turn in range(messages)]
        config = {"configurable": {"thread_id": thread}}
        await self._team.aupdate_state(config, {"messages": history}, as_node="supervisor")

    async def supervise(self, thread):
        state = await self.invoke(self._team, thread, {"messages": [HumanMessage(work.QUESTION)]})
        return state["messages"][-1].text


def _supervised(appending):
    """One flat graph, since prebuilt agents as subgraphs would store the history again."""

    class State(TypedDict):
        messages: Annotated[list, appending]

    # Chat Completions, its default API, takes tools only with reasoning off.
    model = ChatOpenAI(model=work.MODEL, use_responses_api=False, reasoning_effort="none")
    with_tools = model.bind_tools([tool(work.lookup)])

    async def supervisor(state):
        choice = await model.ainvoke([SystemMessage(work.ROUTING), *state["messages"]])
        return Command(goto=END if choice.text == "FINISH" else choice.text)

    def add(worker):
        async def think(state):
            said = await with_tools.ainvoke(
                [SystemMessage(f"You are {worker}."), *state["messages"]]
            )
            goto = f"{worker}_tools" if said.tool_calls else "supervisor"
            return Command(update={"messages": [said]}, goto=goto)

        graph.add_node(worker, think).add_node(f"{worker}_tools", act)
        graph.add_edge(f"{worker}_tools", worker)

    async def act(state):
        calls = state["messages"][-1].tool_calls
        results = [ToolMessage(work.lookup(**c["args"]), tool_call_id=c["id"]) for c in calls]
        return {"messages": results}

    graph = StateGraph(State).add_node("supervisor", supervisor).add_edge(START, "supervisor")
    for worker in work.WORKERS:
        add(worker)
    return graph


def _extend(items, writes):
    return [*items, *chain.from_iterable(writes)]


@asynccontextmanager
async def start(database=None, delta=False):
    # Plain concatenation is cheaper than `add_messages`. A snapshot stores the whole list again,
    # so the default of one in 100 updates would cost space and time on the long thread.
    appending = DeltaChannel(_extend, snapshot_frequency=5000) if delta else operator.add
    if database is None:
        yield Entry(None, appending)
        return
    # On a single connection the saver holds a lock around every query.
    settings = {"autocommit": True, "prepare_threshold": 0, "row_factory": dict_row}
    async with AsyncConnectionPool(database, min_size=10, kwargs=settings, open=False) as pool:
        await pool.wait()
        saver = AsyncPostgresSaver(pool)
        await saver.setup()
        yield Entry(saver, appending)
