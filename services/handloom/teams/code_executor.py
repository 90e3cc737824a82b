"""A member that runs the code of the last message."""

import asyncio

from handloom.core.step import Step
from handloom.teams.member import CodeNode
from handloom.tools.sandbox.code_blocks import code_blocks
from handloom.tools.sandbox.sandbox import Sandbox
from handloom.user_code.context import Context
from handloom_contracts.facts import Outcome, Replied
from handloom_contracts.messages import Message

_NO_CODE = "There was no code to run. Put it in a fenced block labelled `python` or `sh`."


class CodeExecutor(CodeNode):
    """Replies with the output and the exit code."""

    def __init__(
        self,
        name: str,
        *,
        description: str = "Runs the Python and shell code blocks of the last message.",
        sandbox: Sandbox | None = None,
    ) -> None:
        super().__init__(name, description)
        self._sandbox = sandbox or Sandbox()

    async def start(self) -> None:
        await asyncio.to_thread(self._sandbox.check)

    async def run(self, ctx: Context, step: Step) -> Outcome:
        briefed = code_blocks(ctx.task) if step.task.start.brief else []
        blocks = briefed or code_blocks(ctx.messages[-1].text)
        text = str(await self._sandbox.run(blocks)) if blocks else _NO_CODE
        return Replied(message=step.task.sign(Message(role="assistant", text=text)))
