"""A pydantic-ai agent as a member. Its text streams, and its calls count towards the cost."""

from pydantic_ai import Agent

from handloom import Context, Usage, node

MODEL = "gpt-6-luna"
agent = Agent(f"openai:{MODEL}", instructions="Answer in one sentence.")


@node
async def geographer(ctx: Context) -> str:
    """Answers questions about places."""
    async with agent.run_stream(ctx.task) as run:
        async for text in run.stream_text(delta=True):
            ctx.stream(text)
        used = run.usage
        ctx.report(
            Usage(
                model_calls=used.requests,
                input_tokens=used.input_tokens,
                output_tokens=used.output_tokens,
                cache_read_tokens=used.cache_read_tokens,
            ),
            model=MODEL,
        )
        return await run.get_output()
