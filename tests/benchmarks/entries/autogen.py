"""AutoGen's round-robin chat, in memory."""

from contextlib import nullcontext

from autogen_agentchat.agents import BaseChatAgent
from autogen_agentchat.base import Response
from autogen_agentchat.messages import TextMessage
from autogen_agentchat.teams import RoundRobinGroupChat

from tests.benchmarks import work


class Speaker(BaseChatAgent):
    produced_message_types = (TextMessage,)

    async def on_messages(self, messages, cancellation_token):
        text = work.reply(self.name, messages[-1].content)
        return Response(chat_message=TextMessage(content=text, source=self.name))

    async def on_reset(self, cancellation_token):
        """It remembers nothing."""


class Entry:
    async def relay(self, thread, task, turns):
        # A team holds one conversation, so each run needs its own.
        team = RoundRobinGroupChat([Speaker(name, name) for name in work.RING], max_turns=turns)
        result = await team.run(task=task)
        return [message.content for message in result.messages[1:]]


def start():
    return nullcontext(Entry())
