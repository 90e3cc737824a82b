"""Shows a run as it happens.

What is final is printed once and whole, so parallel replies never mix and a pipe gets no text that
is later abandoned. On a terminal, the steps under way are redrawn beneath it.
"""

import logging
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import cast

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from handloom.cli.terminal import transcript
from handloom.cli.terminal.text import one_line
from handloom.client.following import News
from handloom_contracts import facts
from handloom_contracts.deltas import Delta
from handloom_contracts.events import Event

_MOST_STEPS = 6
_TAIL = 4000


class Screen(Console):
    def __init__(self, *, stderr: bool = False) -> None:
        super().__init__(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)

    def on_broken_pipe(self) -> None:
        """The run goes on when its reader has left."""
        self.quiet = True

    def show(self, parts: Iterable[RenderableType]) -> None:
        if group := list(parts):
            self.print(Group(*group))

    def note(self, text: str) -> None:
        self.print(Text(one_line(text), "dim"))


@dataclass
class _Step:
    agent: str
    doing: str = ""
    call: int = 0
    text: str = ""


class Display:
    def __init__(self, screen: Screen) -> None:
        self.screen = screen
        self._steps: dict[str, _Step] = {}
        self._printer, self._position = transcript.Printer(), 0
        self._spinner = Spinner("dots", style="dim")

    @contextmanager
    def live(self) -> Iterator[None]:
        if not self.screen.is_interactive:
            yield
            return
        live = Live(
            get_renderable=self._under_way,
            console=self.screen,
            transient=True,
            refresh_per_second=15,
        )
        handlers = [h for h in logging.root.handlers if isinstance(h, logging.StreamHandler)]
        try:
            with live:
                for handler in handlers:  # So that log lines go above the redrawn part.
                    handler.setStream(sys.stderr)
                yield
        finally:
            for handler in handlers:
                handler.setStream(sys.stderr)

    def take(self, news: News) -> None:
        """A stream may begin again: what was taken before is skipped."""
        if isinstance(news, Delta):
            if (step := self._steps.get(news.task)) and step.call == news.call:
                step.text = step.text[: news.offset] + news.text
        elif news.position > self._position:
            self._position = news.position
            self._track(news)
            self.screen.show(self._printer.add(news))

    def _track(self, event: Event[facts.Fact]) -> None:
        agent = event.agent or ""
        match fact := event.data:
            case facts.ModelStarted():
                self._steps[event.task] = _Step(agent, fact.model, event.position)
            case facts.ToolStarted():
                self._steps[event.task] = _Step(agent, f"calling {fact.tool}")
            case facts.RunEnded():
                self._steps.clear()
            case facts.Reported():
                pass
            case facts.Metered() | facts.Suspended():
                self._steps.pop(event.task, None)
        if fact.next:
            self._steps[fact.next.task] = _Step(fact.next.member)

    def _under_way(self) -> RenderableType:
        steps = self._steps.copy()  # This runs in Live's own thread.
        shown = list(islice(steps.values(), _MOST_STEPS))
        lines = max((self.screen.height - 4) // max(len(shown), 1) - 2, 1)
        frame = cast("Text", self._spinner.render(self.screen.get_time()))
        parts: list[RenderableType] = []
        for step in shown:
            parts.append(Text.assemble(transcript.heading(step.agent, step.doing), " ", frame))
            if step.text:
                parts.append(transcript.Quoted(step.text[-_TAIL:], step.agent, lines))
        if len(steps) > len(shown):
            parts.append(Text(f"and {len(steps) - len(shown)} more", "dim"))
        return Group(*parts)
