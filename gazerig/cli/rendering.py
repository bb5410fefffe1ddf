"""Commands for scenes, datasets and meshes."""

from pathlib import Path
from typing import Annotated

import typer

from gazerig.cli.common import Changes, SceneName, Seed, one_line_errors, parse_changes
from gazerig.common.words import counted

EyeCentre = Annotated[
    tuple[float, float, float],
    typer.Option(metavar="X Y Z", help="Centre of the subject's own eyeball, in the mesh."),
]
PosesFile = Annotated[
    Path | None, typer.Option(metavar="TRACE.csv", help="One person's poses, a row for each frame.")
]


def render(
    source: SceneName,
    out: Annotated[Path, typer.Option(help="A new or empty folder, or this dataset's own.")],
    count: Annotated[int | None, typer.Option(help="Frames to write; with --poses, all.")] = None,
    poses: PosesFile = None,
    seed: Seed = 0,
    changes: Changes = None,
) -> None:
    """Write a dataset of frames, masks and labels. Run it again to resume."""
    with one_line_errors():
        from gazerig.common.errors import InputError
        from gazerig.common.progress import progress
        from gazerig.synth import Scene
        from gazerig.synth.people.trace import Trace
        from gazerig.synth.recordings import LABELS
        from gazerig.synth.recordings.writing import render_dataset

        scene = Scene.load(source, parse_changes(changes))
        trace = Trace.of(poses) if poses else None
        if count is None:
            if trace is None:
                raise InputError("--count: give the number of frames, or a trace with --poses")
            count = len(trace)
        with progress({"frames": count}) as update:
            render_dataset(scene, count, out, seed, lambda done: update("frames", done), trace)
        people = -(-count // scene.people.frames_each)
        who = f"{people:,} people" if people > 1 else "one person (see people.frames_each)"
        who = "one person" if trace else who
        typer.echo(f"{counted(count, 'frame')} of {who}: {out / LABELS}")


def preview(
    source: Annotated[
        str, typer.Argument(metavar="SCENE|DATASET", help="A scene, or a dataset's folder.")
    ],
    out: Annotated[Path, typer.Option(help="The PNG to write, or a GIF to see the eyes move.")],
    poses: PosesFile = None,
    seed: Seed = 0,
    changes: Changes = None,
) -> None:
    """Draw sample frames with their labels and the rig, or a few seconds of a sequence."""
    with one_line_errors():
        from gazerig.common.errors import InputError
        from gazerig.common.folders import check_replaceable
        from gazerig.synth import Scene
        from gazerig.synth.people.trace import Trace
        from gazerig.synth.preview.animation import SECONDS, write_animation
        from gazerig.synth.preview.sheet import STAMP, Preview
        from gazerig.synth.scene import is_scene

        is_moving = out.suffix.lower() == ".gif" or poses is not None
        check_replaceable(out, ".gif" if is_moving else ".png", STAMP)
        if is_moving:
            if not is_scene(source):
                raise InputError(f"{source}: is a dataset, and an animation is drawn from a scene")
            scene = Scene.load(source, parse_changes(changes))
            trace = Trace.of(poses) if poses else None
            shown = write_animation(scene, out, seed, trace)
            if trace and shown < len(trace):
                some = f"{shown:,} of the {len(trace):,} poses"
                typer.echo(
                    f"note: it shows {some}: {SECONDS} s of time_s, at 50 a second", err=True
                )
        elif is_scene(source):
            Preview.of_scene(Scene.load(source, parse_changes(changes)), seed).save(out)
        elif changes or seed:
            raise InputError("--set, --seed: a dataset is already drawn; preview its scene.toml")
        else:
            (sheet := Preview.of_dataset(Path(source))).save(out)
            for note in sheet.notes:
                typer.echo(f"note: {note}", err=True)
        typer.echo(f"Preview: {out}")


def mesh(
    source: SceneName,
    out: Annotated[Path, typer.Option(help="The GLB file to write.")],
    index: Annotated[int, typer.Option(min=0, help="Which sample.")] = 0,
    seed: Seed = 0,
    changes: Changes = None,
) -> None:
    """Export one sample's head, eyes and rig as a GLB file."""
    with one_line_errors():
        from gazerig.synth import Scene
        from gazerig.synth.meshes.export import export_glb

        export_glb(Scene.load(source, parse_changes(changes)), out, index, seed)
        typer.echo(f"Mesh: {out}")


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
    with one_line_errors():
        from gazerig.common.folders import check_replaceable
        from gazerig.synth.meshes.bake import bake_head
        from gazerig.synth.scene.head_file import FORMAT

        check_replaceable(out, ".safetensors", FORMAT)
        head = bake_head(source, left_eye, right_eye, up, interocular_mm)
        head.save(out)
        typer.echo(f"Head with eyes {head.interocular_mm:.1f} mm apart: {out}")
