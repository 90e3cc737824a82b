"""A LangGraph graph as a member. Its text streams, and its calls count towards the cost."""

from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph

from handloom import Context, Usage, node

MODEL = "gpt-6-luna"
model = ChatOpenAI(model=MODEL, stream_usage=True)


async def answer(state: MessagesState) -> MessagesState:
    return {"messages": [await model.ainvoke(state["messages"])]}


graph = StateGraph(MessagesState).add_node(answer).add_edge(START, "answer").compile()


@node
async def geographer(ctx: Context) -> str:
    """Answers questions about places."""
    question = {"messages": [("user", ctx.task)]}
    async for event in graph.astream_events(question):
        if event["event"] == "on_chat_model_stream":
            ctx.stream(event["data"]["chunk"].text)
        elif event["event"] == "on_chat_model_end":
            used = event["data"]["output"].usage_metadata
            tokens = Usage(input_tokens=used["input_tokens"], output_tokens=used["output_tokens"])
            ctx.report(tokens, model=MODEL)
    # The last event is the graph's own end, with its final state.
    return event["data"]["output"]["messages"][-1].text
