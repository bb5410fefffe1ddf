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

SceneName = Annotated[str, typer.Argument(metavar="SCENE", help="nir, supplement, or a TOML file.")]
Seed = Annotated[int, typer.Option(min=0, help="Picks the people and frames.")]
EyeCentre = Annotated[
    tuple[float, float, float],
    typer.Option(metavar="X Y Z", help="Centre of the subject's own eyeball, in the mesh."),
]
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


@app.command()
def render(
    source: SceneName,
    count: Annotated[int, typer.Option(help="Frames to write.")],
    out: Annotated[Path, typer.Option(help="A new or empty folder, or this dataset's own.")],
    seed: Seed = 0,
    changes: Changes = None,
) -> None:
    """Write a dataset of frames, masks and labels. Run it again to resume."""
    with _one_line_errors():
        from gazerig.synth import Scene
        from gazerig.synth.dataset import LABELS, render_dataset
        from gazerig.terminal import progress

        scene = Scene.load(source, _parse(changes))
        with progress({"frames": count}) as update:
            render_dataset(scene, count, out, seed, lambda done: update("frames", done))
        typer.echo(f"{count:,} frames: {out / LABELS}")


@app.command()
def preview(
    source: Annotated[
        str, typer.Argument(metavar="SCENE|DATASET", help="A scene, or a dataset's folder.")
    ],
    out: Annotated[Path, typer.Option(help="The PNG file to write.")],
    seed: Seed = 0,
    changes: Changes = None,
) -> None:
    """Draw sample frames with their labels, and the rig."""
    with _one_line_errors():
        from gazerig.synth import InputError, Scene
        from gazerig.synth.preview.sheet import Preview
        from gazerig.synth.scene import BUILTIN_SCENES

        _check_output_file(out, ".png")
        if (BUILTIN_SCENES / f"{source}.toml").exists() or not Path(source).is_dir():
            Preview.of_scene(Scene.load(source, _parse(changes)), seed).save(out)
        elif changes or seed:
            raise InputError("--set, --seed: a dataset is already drawn; preview its scene.toml")
        else:
            Preview.of_dataset(Path(source)).save(out)
        typer.echo(f"Preview: {out}")


@app.command()
def mesh(
    source: SceneName,
    out: Annotated[Path, typer.Option(help="The GLB file to write.")],
    index: Annotated[int, typer.Option(min=0, help="Which sample.")] = 0,
    seed: Seed = 0,
    changes: Changes = None,
) -> None:
    """Export one sample's head, eyes and rig as a GLB file."""
    with _one_line_errors():
        from gazerig.synth import Scene
        from gazerig.synth.meshes.export import export_glb

        _check_output_file(out, ".glb")
        export_glb(Scene.load(source, _parse(changes)), out, index, seed)
        typer.echo(f"Mesh: {out}")


@app.command()
def bake(
    source: Annotated[Path, typer.Argument(metavar="MESH", help="An OBJ, PLY, STL or GLB head.")],
    left_eye: EyeCentre,
    right_eye: EyeCentre,
    out: Annotated[Path, typer.Option(help="The .safetensors file to write.")],
    up: Annotated[str, typer.Option(help="The mesh's upward axis.")] = "y",
    interocular_mm: Annotated[
        float | None, typer.Option(help="Only needed if the mesh is not in mm, cm, m or inches.")
    ] = None,
) -> None:
    """Turn a head mesh into a file for people.head_file."""
    with _one_line_errors():
        from gazerig.synth.head_file import load_head
        from gazerig.synth.meshes.bake import bake_head

        _check_output_file(out, ".safetensors")
        if out.exists():
            load_head(str(out), key="--out")  # only another head may be replaced
        head = bake_head(source, left_eye, right_eye, up, interocular_mm)
        head.save(out)
        typer.echo(f"Head with eyes {head.interocular_mm:.1f} mm apart: {out}")


def _check_output_file(path: Path, suffix: str) -> None:
    from gazerig.synth.settings import InputError

    if path.suffix.lower() != suffix or path.is_dir():
        raise InputError(f"--out: {path} is not the name of a {suffix} file; give one")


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
