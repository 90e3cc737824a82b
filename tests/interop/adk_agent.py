"""An agent on Google's ADK, which needs no key. It runs in a venv of its own."""

import asyncio
import sys
from pathlib import Path

import uvicorn
from google.adk.a2a.utils.agent_to_a2a import to_a2a
from google.adk.agents import BaseAgent
from google.adk.events import Event
from google.genai.types import Content, Part


class Billing(BaseAgent):
    """A task whose brief says "slowly" goes on only once the file `go` exists."""

    async def _run_async_impl(self, ctx):
        def say(text, **options):
            content = Content(role="model", parts=[Part(text=text)])
            return Event(
                author=self.name, invocation_id=ctx.invocation_id, content=content, **options
            )

        brief = ctx.user_content.parts[0].text
        print("started", ctx.invocation_id, flush=True)
        yield say("ADK refunded: ", partial=True)
        while "slowly" in brief and not Path("go").exists():
            await asyncio.sleep(0.02)
        yield say(brief, partial=True)
        yield say(f"ADK refunded: {brief}")


port = int(sys.argv[1])
agent = Billing(name="billing", description="Gives refunds, on ADK.")
uvicorn.run(to_a2a(agent, host="127.0.0.1", port=port), host="127.0.0.1", port=port)
