"""The command line. Commands import what they need when they run, so that `--help` is quick."""

import io
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from gazerig import __version__
from gazerig.cli import fixations, importing, rendering, studying, tracking

app = typer.Typer(
    help="3D gaze studies on synthetic infrared eye images.",
    no_args_is_help=True,
    context_settings={"help_option_names": ["-h", "--help"]},
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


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
    if isinstance(sys.stdout, io.TextIOWrapper):  # redirected, it may have no ° or ×
        sys.stdout.reconfigure(errors="backslashreplace")


COMMANDS: tuple[Callable[..., None], ...] = (
    studying.study,
    studying.evaluate,
    studying.report,
    studying.init,
    studying.check,
    rendering.preview,
    rendering.render,
    rendering.mesh,
    rendering.bake,
    tracking.train,
    tracking.calibrate,
    tracking.predict,
    tracking.export,
)
for command in COMMANDS:
    app.command()(command)
app.command("import")(importing.import_)

fixations_app = typer.Typer(
    help="Predict where people look in pictures.", no_args_is_help=True, rich_markup_mode=None
)
for command in (fixations.train, fixations.predict, fixations.score):
    fixations_app.command()(command)
app.add_typer(fixations_app, name="fixations")
