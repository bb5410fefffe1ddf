"""Commands for studies."""

from pathlib import Path
from typing import Annotated

import typer

from gazerig.cli.common import (
    Changes,
    one_line_errors,
    parse_changes,
)


def study(
    source: Annotated[
        str,
        typer.Argument(
            metavar="STUDY", help="A built-in study, such as supplement, or a TOML file."
        ),
    ],
    out: Annotated[Path, typer.Option(help="A new or empty folder, or this study's own.")],
    preset: Annotated[str | None, typer.Option(help="quick (the default), cpu or paper.")] = None,
    seeds: Annotated[int | None, typer.Option(min=1, help="Runs of each arm.")] = None,
    changes: Changes = None,
    jobs: Annotated[int | None, typer.Option(min=1, help="Runs at a time; one a core.")] = None,
) -> None:
    """Train and test every arm of a study, and write its report."""
    with one_line_errors():
        from gazerig.cli.terminal import progress
        from gazerig.studies.folder import StudyFolder
        from gazerig.studies.runner import default_jobs, pending, run_all
        from gazerig.studies.study import Study

        plan = Study.load(
            source, preset, parse_changes(changes) | ({"seeds": seeds} if seeds else {})
        )
        for note in plan.notes:
            typer.echo(f"note: {note}", err=True)
        folder = StudyFolder(out)
        with folder.holding(plan):
            waiting = [run for run in plan.runs if not folder.run(run.name).finished]
            typer.echo(f"{len(waiting)} of {len(plan.runs)} runs to do")
            if groups := pending(plan.runs, folder):
                usual_jobs = default_jobs(waiting)
                with progress({name: runs[0].work for name, runs in groups.items()}) as update:
                    run_all(groups, folder, jobs or usual_jobs, update)
            _report(out)


def report(folder: Annotated[Path, typer.Argument(help="A study's output folder.")]) -> None:
    """Redraw a study's report and figures from its stored results."""
    with one_line_errors():
        _report(folder)


def _report(path: Path) -> None:
    from gazerig.cli.terminal import print_results
    from gazerig.studies.folder import StudyFolder
    from gazerig.studies.report.page import write_report
    from gazerig.studies.results import Results

    folder = StudyFolder(path)
    results = Results.read(folder)
    if results.arms:
        write_report(results, folder)
        print_results(results)
        typer.echo(f"Report: {folder.report}")
    for name, reason in results.failures.items():
        typer.echo(f"error: {name} did not finish: {reason}", err=True)
    if results.failures:
        raise typer.Exit(1)
