"""A writer and a critic take turns until the critic approves."""

from handloom import Agent, MaxMessages, RoundRobin, TextMention

writer = Agent("writer", "gpt-6-luna", instructions="Reply with your latest draft alone.")
critic = Agent(
    "critic",
    "claude-sonnet-5-5",
    instructions="Say what would improve the draft. When nothing would, say APPROVE.",
)

team = RoundRobin(
    "editing",
    members=[writer, critic],
    stop=TextMention("APPROVE", members=[critic]) | MaxMessages(9),
    answer_from=writer,
)

task = "Write a slogan for a bakery that opens at five."

script = {
    "writer": ["We sell good bread early.", "Up before the sun, and so is the dough."],
    "critic": ["It is flat. Play on rising.", "That works. APPROVE"],
}
