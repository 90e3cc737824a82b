"""A node whose first try at a task names its process and never ends."""

import asyncio
import os
import time
from pathlib import Path

from handloom import RoundRobin, node


@node
async def stall(ctx):
    holder = Path(ctx.task)
    if not holder.is_symlink():
        holder.symlink_to(str(os.getpid()))  # a link appears whole
        await asyncio.Event().wait()
    return {"pid": os.getpid(), "time": time.time()}


team = RoundRobin("stalling", [stall], max_turns=1)
