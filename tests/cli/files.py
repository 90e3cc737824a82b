"""Team files. They hold functions where they can, which start faster than a provider's SDK."""

ECHO = """
    from handloom import node

    @node
    def team(ctx):
        return " / ".join(message.content for message in ctx.messages)
"""

# It leaves a file named after its task, and blocks until there is one named `go`.
STUCK = """
    import os, pathlib, time
    from handloom import node

    @node
    def team(ctx):
        pathlib.Path(ctx.task).write_text(str(os.getpid()))
        while not pathlib.Path("go").exists():
            time.sleep(0.02)
        return f"Did {ctx.task}."
"""

BANK = """
    from handloom import Agent, ask_user, tool
    from handloom.testing import Call

    @tool(approval=True)
    def pay(amount: int) -> str:
        '''Pays.'''
        with open("ledger", "a") as ledger:
            print(amount, file=ledger)
        return f"paid {amount}"

    team = Agent("teller", "gpt-6-luna", tools=[pay, ask_user()])

    def script(request):
        if request.results:
            return f"Result: {request.results[0]}"
        if "ask" in request.last.text:
            return Call("ask_user", {"question": "Which account?"})
        return Call("pay", {"amount": 5})
"""
