"""How fast costs answer with a million calls stored: `make scale-costs`.

The calls are put into the projector's database by its own code, without a log behind them. The
queries then go the whole way, from a client over NATS.
"""

import time
from collections import defaultdict
from contextlib import closing
from datetime import date, timedelta
from random import Random
from statistics import median

import pytest

from handloom import Usage
from handloom.client.projection import database_path
from handloom.projector import costs, projecting
from handloom.projector.database import Database

CALLS, USERS, DAYS, CALLS_A_THREAD = 1_000_000, 2_000, 90, 10
FIRST = date(2030, 1, 1)
CALL = Usage(model_calls=1, input_tokens=900, output_tokens=100, cost=0.002)
LAST_MONTH = {"since": FIRST + timedelta(days=60)}


@pytest.mark.timeout(600)
async def test_a_million_calls(client):
    dice, path = Random(0), database_path(client.settings)
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(Database(path)) as database, database.sql:
        for thread in range(CALLS // CALLS_A_THREAD):
            day, user = thread * CALLS_A_THREAD * DAYS // CALLS, dice.randrange(USERS)
            who = str(FIRST + timedelta(days=day)), f"user-{user}", f'{{"plan": "{user % 3}"}}'
            spending = defaultdict(Usage)
            for agent in dice.choices(range(4), k=CALLS_A_THREAD):
                spending[
                    (*who, "desk", f"agent-{agent}", f"model-{agent % 2}", f"v{day // 30}")
                ] += CALL
            costs.add(database.sql, thread, spending)
    async with projecting(client.bus):
        queries = [(by, {}) for by in ("", "user", "team", "agent,model", "release", "day", "plan")]
        for by, options in [*queries, ("day,agent", {}), ("user", LAST_MONTH), ("day,plan", {})]:
            times = []
            for _ in range(5):
                began = time.perf_counter()
                report = await client.costs(by, **options)
                times.append(time.perf_counter() - began)
            assert options or report.total.model_calls == CALLS
            print(f"{by:12} {len(report.rows):5} rows {median(times) * 1000:5.0f} ms", *options)
