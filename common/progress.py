"""Showing how far a long job has come."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

LOG_EVERY_SECONDS = 30


@contextmanager
def progress(totals: Mapping[str, int]) -> Iterator[Callable[[str, int], None]]:
    """Yields `update(name, done)`. A terminal gets bars, and a log file a line now and then."""
    console = Console(markup=False, highlight=False, stderr=True)
    bars = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(),
        console=console,
        refresh_per_second=2,
        speed_estimate_period=120,
        disable=not console.is_terminal,
    )
    whole = bars.add_task("all", total=sum(totals.values()))
    parts = {
        name: bars.add_task(name, total=total, visible=False) for name, total in totals.items()
    }
    next_line = time.monotonic() + LOG_EVERY_SECONDS
    updated: dict[str, float] = {}

    def update(name: str, done: int) -> None:
        nonlocal next_line
        # rich estimates speed from its last 1000 updates, which must span more than a moment.
        if done < totals[name] and time.monotonic() < updated.get(name, 0) + 0.5:
            return
        updated[name] = time.monotonic()
        bars.advance(whole, done - bars.tasks[parts[name]].completed)
        bars.update(parts[name], completed=done, visible=len(parts) > 1 and done < totals[name])
        task = bars.tasks[whole]
        if bars.disable and time.monotonic() > next_line and task.time_remaining:
            next_line = time.monotonic() + LOG_EVERY_SECONDS
            left = timedelta(seconds=task.time_remaining)
            console.print(f"{task.percentage:3.0f}% done, {left} remaining")

    with bars:
        yield update
