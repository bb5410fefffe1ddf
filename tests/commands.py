"""Running the command line, and looking at what it wrote."""

import time

from typer.testing import CliRunner

from gazerig.cli import app


def gazerig(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


def contents(folder):
    return {
        p.relative_to(folder).as_posix(): p.read_bytes() for p in folder.rglob("*") if p.is_file()
    }


def numbers(study_folder):
    """Every stored result of a study, but not its timings."""
    names = ("summary.csv", "errors.csv", "curve.csv")
    return {
        name: content for name, content in contents(study_folder).items() if name.endswith(names)
    }


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return found
