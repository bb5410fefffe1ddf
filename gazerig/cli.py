"""The command line. Commands import what they need when they run, so that `--help` is quick."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from gazerig import __version__

app = typer.Typer(
    help="3D gaze studies on synthetic infrared eye images.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)

Changes = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="A dotted key and a TOML value. May repeat."),
]


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"gazerig {__version__}")
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version and exit.")
    ] = False,
) -> None:
    pass


@app.command()
def study(
    source: Annotated[str, typer.Argument(metavar="STUDY", help="supplement, or a TOML file.")],
    out: Annotated[Path, typer.Option(help="A new or empty folder, or this study's own.")],
    preset: Annotated[str | None, typer.Option(help="quick (the default), cpu or paper.")] = None,
    seeds: Annotated[int | None, typer.Option(min=1, help="Runs of each arm.")] = None,
    changes: Changes = None,
    jobs: Annotated[int | None, typer.Option(min=1, help="Runs at a time; one a core.")] = None,
) -> None:
    """Train and test every arm of a study, and write its report."""
    with _one_line_errors():
        from gazerig.studies.folder import StudyFolder
        from gazerig.studies.runner import default_jobs, run_all
        from gazerig.studies.study import Study
        from gazerig.terminal import progress

        plan = Study.load(source, preset, _parse(changes) | ({"seeds": seeds} if seeds else {}))
        for note in plan.notes:
            typer.echo(f"note: {note}", err=True)
        folder = StudyFolder(out)
        with folder.holding(plan):
            waiting = [run for run in plan.runs if not folder.run(run.name).finished]
            typer.echo(f"{len(waiting)} of {len(plan.runs)} runs to train")
            if waiting:
                usual_jobs = default_jobs(waiting)
                with progress({run.name: run.train.samples for run in waiting}) as update:
                    run_all(waiting, folder, jobs or usual_jobs, update)
            _report(out)


@app.command()
def report(folder: Annotated[Path, typer.Argument(help="A study's output folder.")]) -> None:
    """Redraw a study's report and figures from its stored results."""
    with _one_line_errors():
        _report(folder)


def _report(path: Path) -> None:
    from gazerig.studies.folder import StudyFolder
    from gazerig.studies.report.page import write_report
    from gazerig.studies.results import Results
    from gazerig.terminal import print_results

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


def _parse(assignments: list[str] | None) -> dict[str, Any]:
    from gazerig.synth.settings import merge, parse_assignment

    return merge(*map(parse_assignment, assignments or []))


@contextmanager
def _one_line_errors() -> Iterator[None]:
    from gazerig.synth.settings import InputError

    try:
        yield
    except (InputError, OSError) as error:
        typer.echo(f"error: {error}", err=True)
        raise typer.Exit(2) from None
