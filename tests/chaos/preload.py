"""What the fleet's processes would each spend seconds importing."""

import gc
from importlib import import_module

from handloom.models import prices, sdks

for name in ("anthropic", "chat", "gemini", "responses"):
    import_module(f"handloom.models.apis.{name}")
for name in ("cli", "cli.running", "projector", "testing", "worker"):
    import_module(f"handloom.{name}")
for name in ("openai.resources", "anthropic.resources", "tests.chaos.fleet"):
    import_module(name)
prices.load()
sdks.tls()
gc.freeze()
