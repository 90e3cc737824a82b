"""LingxiGraph on Postgres."""

import operator
from contextlib import asynccontextmanager

import lingxigraph
from lingxigraph.checkpoint.postgres import PostgresSaver
from psycopg_pool import ConnectionPool

from tests.benchmarks.entries.graphs import Graphs


@asynccontextmanager
async def start(database):
    # By default it connects anew for each query. Autocommit spares it a BEGIN and a COMMIT too.
    settings = {"autocommit": True, "prepare_threshold": 0}
    with ConnectionPool(database, min_size=10, kwargs=settings) as pool:
        pool.wait()
        saver = PostgresSaver(database, connect=pool.connection)
        saver.setup()
        yield Graphs(lingxigraph, saver, operator.add)
