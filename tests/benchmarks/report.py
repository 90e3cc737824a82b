"""The results as a table, as Markdown, as JSON and as a chart."""

import json
import math
import os
import platform
from dataclasses import asdict
from html import escape
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Column, Table

from tests.benchmarks.contestants import PEERS
from tests.benchmarks.figures import HANDLOOM, Row
from tests.benchmarks.sizes import Size

REFERENCES = {name for name, peer in PEERS.items() if peer.reference}


def print_table(rows: list[Row]) -> None:
    value, ratio = (Column(name, justify="right") for name in ("Value", "Handloom, times better"))
    table = Table("Work", "Contestant", value, ratio, box=box.HORIZONTALS)
    for row in rows:
        notes = dict.fromkeys(REFERENCES, " (not durable)") | {row.best_peer(REFERENCES): " (best)"}
        for place, (name, value) in enumerate(row.values.items()):
            ratio = row.times_better(name)
            table.add_row(
                "" if place else row.measure.title,
                name + notes.get(name, ""),
                f"{_number(value)} {row.measure.unit}",
                f"{ratio:.2f}" if ratio else "",
            )
        table.add_section()
    Console(width=130).print(table)


def print_markdown(rows: list[Row]) -> None:
    print(_markdown(rows), end="")


def _markdown(rows: list[Row]) -> str:
    """The ratios to the best peers, and then every figure, in a table for each set of columns."""
    ratios = [
        [_label(row), *map(_number, (row.values[HANDLOOM], row.values[peer])), peer, _times(ratio)]
        for row, peer, ratio in _compared(rows)
    ]
    tables = [(["Work", "Handloom", "Best peer", "Which", "Times better"], ratios)]
    shared = [row for row in rows if row.values.keys() & PEERS]
    alone = [row for row in rows if row.values.keys() == {HANDLOOM}]
    for group in shared, alone, [row for row in rows if row.measure.column]:
        names = list(dict.fromkeys(name for row in group for name in row.values))
        heads = [f"{name} (not durable)" if name in REFERENCES else name for name in names]
        lines = [[_label(row), *(_number(row.values.get(n)) for n in names)] for row in group]
        tables.append((["Work", *heads], lines))
    return "\n".join(
        "".join(f"| {' | '.join(line)} |\n" for line in [heads, _aligned(heads), *lines])
        for heads, lines in tables
        if lines
    )


def _aligned(heads: list[str]) -> list[str]:
    return ["---", *["---:"] * (len(heads) - 1)]


def _label(row: Row) -> str:
    return f"{row.measure.title} ({row.measure.unit})"


def _number(value: float | None) -> str:
    return "" if value is None else f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f}"


def _times(ratio: float) -> str:
    return f"{ratio:.2f}" if ratio >= 1 else f"**{ratio:.2f}, a loss**"


def _compared(rows: list[Row]) -> list[tuple[Row, str, float]]:
    return [
        (row, peer, ratio)
        for row in rows
        if (peer := row.best_peer(REFERENCES)) and (ratio := row.times_better(peer))
    ]


def write(path: Path, rows: list[Row], size: Size, failures: list[str]) -> None:
    """Writes `path`, and beside it the tables, and a chart of the ratios if there are any."""
    compared = _compared(rows)
    ratios = {row.measure.key: round(ratio, 3) for row, _, ratio in compared}
    overheads = [ratios.get(f"model_overhead_{length}") for length in ("short", "long")]
    if all(overheads):
        ratios["model_overhead"] = min(overheads)
    results = {
        "times_better": ratios,
        "best_peer": {row.measure.key: peer for row, peer, _ in compared},
        "rows": [asdict(row.measure) | {"values": row.values} for row in rows],
        "failures": failures,
        "size": asdict(size),
        "machine": {
            "platform": platform.platform(),
            "cores": os.cpu_count(),
            "python": platform.python_version(),
        },
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(results, indent=2) + "\n")
    path.with_suffix(".md").write_text(_markdown(rows))
    chart = path.with_suffix(".svg")
    chart.unlink(missing_ok=True)
    if compared:
        chart.write_text(_chart([(row.measure.title, peer, r) for row, peer, r in compared]))


def _chart(bars: list[tuple[str, str, float]]) -> str:
    """Bars on a log scale from a line at 1, so that a loss is as long as an equal win."""
    logs = [0.0, *(math.log2(ratio) for *_, ratio in bars)]
    scale = 360 / max(max(logs) - min(logs), 1)
    even, bottom = 450 - min(logs) * scale, 50 + 28 * len(bars)
    shapes = []
    for place, (title, peer, ratio) in enumerate(bars):
        y, end = 50 + 28 * place, even + math.log2(ratio) * scale
        colour, note = ("#1f6699", "") if ratio >= 1 else ("#b8431f", "a loss: ")
        shapes += [
            f'<text x="440" y="{y + 15}" text-anchor="end">{escape(title)}</text>',
            f'<rect x="{min(even, end):.1f}" y="{y}" width="{abs(end - even):.1f}" height="20" '
            f'fill="{colour}"/>',
            f'<text x="{max(even, end) + 6:.1f}" y="{y + 15}" fill="{colour}">'
            f"{note}{ratio:.2f} ({peer})</text>",
        ]
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 1020 {bottom + 10}" '
        'font-family="sans-serif" font-size="13" fill="#222">',
        '<rect width="100%" height="100%" fill="#fff"/>',
        '<text x="510" y="26" text-anchor="middle" font-size="16">'
        "Times better than the best peer (log scale; losses point left)</text>",
        *shapes,
        f'<path d="M{even:.1f} 44V{bottom}" stroke="#222"/>',
        "</svg>\n",
    ])  # fmt: skip
