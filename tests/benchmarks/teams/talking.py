"""One agent, which speaks as often as the run's limit says."""

from handloom import Agent, RoundRobin
from tests.benchmarks import work

team = RoundRobin("talking", [Agent("talker", work.MODEL)])
