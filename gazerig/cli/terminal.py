"""Progress and results in the terminal."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import timedelta
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn
from rich.table import Column, Table

if TYPE_CHECKING:
    from gazerig.studies.results import Results
    from gazerig.train3d.calibration_file import PersonalCalibration

LOG_EVERY_SECONDS = 30
TABLE_COLUMNS = 120
MOST_RESIDUALS_SHOWN = 25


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


def print_results(results: "Results") -> None:
    from gazerig.studies.report.answers import answer
    from gazerig.studies.report.tables import overall

    console = Console(markup=False, highlight=False, emoji=False)
    for test_set in results.test_sets:
        text = overall(results, test_set)
        numbers = (
            Column(
                heading.replace("Distance", "Dist.").replace(" (", "\n("),
                justify="right",
                min_width=5,
            )
            for heading in text.headings[1:]
        )
        arm = Column(text.headings[0], overflow="fold", max_width=24)
        table = Table(arm, *numbers, box=box.SIMPLE_HEAD, padding=(0, 0, 0, 1), show_edge=False)
        for row in text.rows:
            table.add_row(row[0], *(cell.replace(" ± ", "\n±") for cell in row[1:]))
        console.print(f"\n{text.title}", style="bold")
        # Better that a narrow terminal wraps the lines than that names and numbers are cut.
        Console(markup=False, highlight=False, emoji=False, width=TABLE_COLUMNS).print(table)
    for question in results.outline.questions:
        found = answer(question, results)
        console.print(f"\n{question.ask}", style="bold")
        console.print(f"{found.verdict} {found.sentence}")
    console.print()


def print_residuals(calibration: "PersonalCalibration") -> None:
    headings = ("Target x, y, z (mm)", "Frames", "Left (°)", "Right (°)")
    table = Table(*(Column(heading, justify="right") for heading in headings), box=box.SIMPLE_HEAD)
    for residual in calibration.residuals[:MOST_RESIDUALS_SHOWN]:
        target = " ".join(f"{value:5.0f}" for value in residual.target_mm)
        table.add_row(
            target, str(residual.frames), f"{residual.left_deg:.2f}", f"{residual.right_deg:.2f}"
        )
    console = Console(highlight=False)
    console.print(table)
    count, typical_deg = len(calibration.residuals), calibration.typical_residual_deg
    console.print(
        f"{count} target{'s' * (count > 1)}; the worse eye's median is {typical_deg:.2f}°"
    )
