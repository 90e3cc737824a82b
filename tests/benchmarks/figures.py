"""What a workload yields, and how Handloom's figure compares with a peer's."""

from dataclasses import dataclass, field

HANDLOOM = "handloom"


@dataclass(frozen=True)
class Measure:
    key: str
    title: str
    unit: str
    more_is_better: bool = False
    column: str | None = field(default=None, compare=False)
    """For one of several figures of Handloom's that share a row."""


@dataclass
class Row:
    workload: str
    measure: Measure
    values: dict[str, float] = field(default_factory=dict)
    """By contestant, or by the measure's column."""
    is_complete: bool = True
    """If a contestant failed, nobody is known to be the best."""

    def times_better(self, peer: str) -> float | None:
        """Above 1 where Handloom wins."""
        ours, theirs = self.values.get(HANDLOOM, 0), self.values[peer]
        if peer == HANDLOOM or min(ours, theirs) <= 0:
            return None
        return ours / theirs if self.measure.more_is_better else theirs / ours

    def best_peer(self, references: set[str]) -> str | None:
        if not self.is_complete or self.measure.column:
            return None
        peers = [name for name in self.values if name != HANDLOOM and name not in references]
        best = max if self.measure.more_is_better else min
        return best(peers, key=self.values.__getitem__, default=None)
