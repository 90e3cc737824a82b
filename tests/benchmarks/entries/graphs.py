"""The graphs of LangGraph and LingxiGraph, which are built with the same calls."""

from typing import Annotated, TypedDict

from tests.benchmarks import work


class Graphs:
    def __init__(self, library, saver, appending):
        """`library` has StateGraph, START, END and Send. `appending` annotates a growing list."""
        self._ring = _ring(library, appending).compile(checkpointer=saver)
        self._spread = _spread(library, appending).compile(checkpointer=saver)
        # Both libraries' other modes go on before a step is stored, and so can lose it.
        self._options = {"durability": "sync"} if saver else {}

    async def relay(self, thread, task, turns):
        state = await self.invoke(self._ring, thread, {"messages": [task], "turns": turns})
        return state["messages"][1:]

    async def fan_out(self, thread, width):
        return (await self.invoke(self._spread, thread, {"width": width}))["merged"]

    async def invoke(self, graph, thread, state):
        config = {"configurable": {"thread_id": thread}, "recursion_limit": 100_000}
        return await graph.ainvoke(state, config, **self._options)


def _ring(library, appending):
    class State(TypedDict):
        messages: Annotated[list, appending]
        turns: int

    def add(speaker, following):
        # A command routes without the second read of the state that a conditional edge makes.
        async def speak(state):
            messages = state["messages"]
            return library.Command(
                update={"messages": [work.reply(speaker, messages[-1])]},
                goto=following if len(messages) < state["turns"] else library.END,
            )

        graph.add_node(speaker, speak, destinations=(following, library.END))

    graph = library.StateGraph(State)
    for speaker, following in zip(work.RING, (*work.RING[1:], work.RING[0]), strict=True):
        add(speaker, following)
    return graph.add_edge(library.START, work.RING[0])


def _spread(library, appending):
    class State(TypedDict, total=False):
        width: int
        squares: Annotated[list, appending]
        merged: int

    async def send(state):
        return [library.Send("square", {"item": item}) for item in range(state["width"])]

    async def square(state):
        return {"squares": [state["item"] ** 2]}

    async def merge(state):
        return {"merged": work.merge(state["squares"])}

    graph = library.StateGraph(State).add_node("square", square).add_node("merge", merge)
    graph.add_conditional_edges(library.START, send)
    return graph.add_edge("square", "merge").add_edge("merge", library.END)
