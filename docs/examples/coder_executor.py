"""A coder writes a program, and an executor runs it in a sandbox. This needs bubblewrap."""

from handloom import Agent, CodeExecutor, RoundRobin, Sandbox, TextMention

coder = Agent(
    "coder",
    "claude-sonnet-5-5",
    instructions="Write Python in a fenced block, and it will be run. Once you have seen its "
    "output, reply with ANSWER and the result.",
)
executor = CodeExecutor("executor", sandbox=Sandbox(timeout=20))

team = RoundRobin(
    "computing", members=[coder, executor], stop=TextMention("ANSWER", [coder]), max_turns=8
)

task = "What is the sum of the digits of 2 to the power of 1000?"

script = {
    "coder": [
        "```python\nprint(sum(map(int, str(2**1000))))\n```",
        lambda request: f"ANSWER {request.last.text.split()[-1]}",
    ]
}
