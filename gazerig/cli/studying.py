"""Commands for studies."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gazerig.cli.common import Changes, SceneName, Seed, one_line_errors, parse_changes

if TYPE_CHECKING:
    from gazerig.studies.analysis.results import Results


def study(
    source: Annotated[
        str,
        typer.Argument(
            metavar="STUDY", help="A built-in study, such as supplement, or a TOML file."
        ),
    ],
    out: Annotated[Path, typer.Option(help="A new or empty folder, or this study's own.")],
    preset: Annotated[str | None, typer.Option(help="quick (default), cpu, full or paper.")] = None,
    seeds: Annotated[int | None, typer.Option(min=1, help="Runs of each arm.")] = None,
    changes: Changes = None,
    vary: Annotated[
        list[str] | None, typer.Option(metavar="KEY=[A,B]", help="A factor. Two give a grid.")
    ] = None,
    jobs: Annotated[
        int | None, typer.Option(min=1, help="Trainings at a time; by default one a core or GPU.")
    ] = None,
    slurm: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Send the runs to Slurm, as this TOML says.")
    ] = None,
) -> None:
    """Train and test every arm of a study, and write its report. Run it again to resume."""
    with one_line_errors():
        from gazerig.common.errors import InputError
        from gazerig.common.settings import flatten
        from gazerig.studies.running import run_study

        factors = {}
        for key, values in (
            pair for text in vary or [] for pair in flatten(parse_changes([text])).items()
        ):
            if key in factors:
                raise InputError(f"--vary: {key} is given twice; put all its values in one list")
            factors[key] = values
        results = run_study(
            source,
            out,
            preset=preset,
            seeds=seeds,
            changes=parse_changes(changes),
            vary=factors,
            jobs=jobs,
            slurm=slurm,
        )
        _show(results)


def evaluate(
    dataset: Annotated[Path, typer.Argument(help="A dataset's folder, rendered or recorded.")],
    predictions: Annotated[
        list[Path], typer.Argument(help="CSV files. Each one's stem is an arm.")
    ],
    out: Annotated[Path, typer.Option(help="A new or empty folder, or an earlier evaluation's.")],
) -> None:
    """Score any tool's predictions against a dataset, and write a study's report."""
    with one_line_errors():
        from gazerig.studies import evaluating

        results = evaluating.evaluate(dataset, predictions, out)
        typer.echo(results.outline.title)
        _show(results)


def report(
    folder: Annotated[Path, typer.Argument(help="A study's output folder.")],
    arms: Annotated[str | None, typer.Option(metavar="A,B", help="Show only these.")] = None,
    width_mm: Annotated[
        float | None, typer.Option(min=70, max=400, help="Of the figures; 85 fits one column.")
    ] = None,
) -> None:
    """Redraw a study's report and figures from its stored results."""
    with one_line_errors():
        from gazerig.studies.report.page import write_report
        from gazerig.studies.running import read_study

        results = read_study(folder)
        shown = results if arms is None else results.only(arms)
        write_report(results, shown, width_mm)
        _show(shown)


def init(
    name: Annotated[str, typer.Argument(help="A built-in study or scene.")],
    file: Annotated[Path, typer.Argument(help="The TOML file to write.")],
    scene: Annotated[
        bool, typer.Option("--scene", help="The scene, if a study shares its name.")
    ] = False,
) -> None:
    """Write a commented copy of a built-in study or scene, to start from."""
    with one_line_errors():
        from gazerig.studies.plan.starter import write_starter

        write_starter(name, file, scene)
        typer.echo(f"Wrote {file}")


def check(
    source: SceneName,
    out: Annotated[Path, typer.Option(help="A new or empty folder, or an earlier check's.")],
    noise_deg: Annotated[float, typer.Option(help="SD of the tracker's error on each axis.")] = 0.5,
    seed: Seed = 0,
    changes: Changes = None,
) -> None:
    """Say, with no training, whether a layout pins down the gaze origin, and what the rig sees."""
    with one_line_errors():
        from gazerig.studies.layout import LayoutCheck
        from gazerig.studies.report.layout_figure import FIGURE, write_check
        from gazerig.synth import Scene
        from gazerig.synth.visibility import Visibility

        scene = Scene.load(source, parse_changes(changes))
        if scene.headset.eye:  # no network runs there, so there is no origin to pin down
            typer.echo("\n".join(Visibility.of(scene, seed).describe()))
            return
        found, seen = LayoutCheck.of(scene, noise_deg, seed), Visibility.of(scene, seed)
        write_check(found, out)
        typer.echo("\n".join([*found.describe(), *seen.describe(), f"Plot: {out / FIGURE}"]))


def _show(results: "Results") -> None:
    from gazerig.cli.terminal import print_results

    if results.arms:
        print_results(results)
        typer.echo(f"Report: {results.folder.report}")
    if results.queued:
        typer.echo(f"Slurm has {len(results.queued)} runs. Run this command again to collect them.")
    for name, reason in results.failures.items():
        typer.echo(f"error: {name} did not finish: {reason}", err=True)
    if results.failures:
        raise typer.Exit(1)
