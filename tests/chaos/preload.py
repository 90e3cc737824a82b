"""What the fleet's processes would each spend seconds importing."""

import gc
from importlib import import_module

from handloom.models import Model, sdks

for name in ("claude-sonnet-5-5", "deepseek-flash", "gemini-3.5-flash", "gpt-6-luna"):
    # On this thread, as a process that forks must have no others.
    sdks._load(Model(name))
for name in ("cli", "cli.commands.serve", "projector", "testing", "worker"):
    import_module(f"handloom.{name}")
import_module("tests.chaos.fleet")
gc.freeze()
