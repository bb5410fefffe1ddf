"""Results in the terminal."""

from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Column, Table

from gazerig.common.words import counted

if TYPE_CHECKING:
    from gazerig.studies.analysis.results import Results
    from gazerig.studies.report.sheets import Sheet
    from gazerig.train3d.personal.file import PersonalCalibration

TABLE_COLUMNS = 160
MOST_RESIDUALS_SHOWN = 25


def print_results(results: "Results") -> None:
    from gazerig.studies.analysis.comparisons import ONE_SEED
    from gazerig.studies.report import tables
    from gazerig.studies.report.answers import ONE_SEED_ADVICE, answers
    from gazerig.studies.report.cautions import cautions

    console = Console(markup=False, highlight=False, emoji=False)
    for sheet in [*tables.overall(results), *tables.published(results)]:
        print_sheet(sheet, intervals=False)
    for sheet in () if results.outline.questions else tables.comparisons(results):
        print_sheet(sheet)
    for caution in cautions(results):
        console.print(f"\n{_plain(caution)}")
    for found in answers(results):
        console.print(f"\n{found.question.ask}", style="bold")
        console.print(f"{found.verdict} {_plain(found.sentence)}")
        for line in filter(None, (found.next_step, found.command)):
            console.print(line, soft_wrap=True)
    if any(each.verdict == ONE_SEED for each in results.compared):
        console.print(f"\n{ONE_SEED_ADVICE}", soft_wrap=True)
    console.print()


def print_sheet(sheet: "Sheet", intervals: bool = True) -> None:
    if not sheet.rows:
        return
    columns = (
        Column(
            heading.replace(" (", "\n("), justify="right" if numeric else "left", overflow="fold"
        )
        for heading, numeric in zip(sheet.headings, sheet.numeric, strict=True)
    )
    table = Table(*columns, box=box.SIMPLE_HEAD, padding=(0, 0, 0, 1), show_edge=False)
    for row in sheet.rows:
        table.add_row(
            *(_plain(str(c) if intervals or isinstance(c, str) else c.value) for c in row)
        )
    # Better that a narrow terminal wraps the lines than that names and numbers are cut.
    console = Console(markup=False, highlight=False, emoji=False, width=TABLE_COLUMNS)
    console.print(f"\n{_plain(sheet.title)}", style="bold")
    console.print(table)


def _plain(text: str) -> str:
    """Windows's code pages have no true minus sign."""
    return text.replace("−", "-")


def print_residuals(calibration: "PersonalCalibration") -> None:
    headings = ("Target x, y, z (mm)", "Frames", "Left (°)", "Right (°)")
    table = Table(*(Column(heading, justify="right") for heading in headings), box=box.SIMPLE_HEAD)
    for residual in calibration.residuals[:MOST_RESIDUALS_SHOWN]:
        target = " ".join(f"{value:z5.0f}" for value in residual.target_mm)
        errors = (
            "unseen" if e is None else f"{e:.2f}" for e in (residual.left_deg, residual.right_deg)
        )
        table.add_row(target, str(residual.frames), *errors)
    console = Console(highlight=False)
    console.print(table)
    count, typical_deg = len(calibration.residuals), calibration.typical_residual_deg
    console.print(f"{counted(count, 'target')}; the worse eye's median is {typical_deg:.2f}°")
