"""Running the command line, and looking at what it wrote."""

from typer.testing import CliRunner

from gazerig.cli import app


def gazerig(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


def contents(folder):
    return {
        p.relative_to(folder).as_posix(): p.read_bytes() for p in folder.rglob("*") if p.is_file()
    }
