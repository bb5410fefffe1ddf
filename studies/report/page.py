"""Writing `summary.csv`, the figures and `report.html`."""

import base64
import io
from pathlib import Path

import matplotlib
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from gazerig.studies.folder import StudyFolder
from gazerig.studies.metrics import METRICS
from gazerig.studies.report import tables
from gazerig.studies.report.answers import answer
from gazerig.studies.report.figures import STYLE, Plate, plates
from gazerig.studies.results import Results
from gazerig.synth.folders import write_whole

TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=StrictUndefined
)


def write_report(results: Results, folder: StudyFolder) -> None:
    write_whole(folder.summary, results.summary.to_csv(index=False, float_format="%.6g"))
    with matplotlib.rc_context(STYLE):
        figures = {plate.name: (plate.caption, _save(plate, folder)) for plate in plates(results)}
    page = TEMPLATES.get_template("page.html").render(
        results=results,
        first=(results.trainings or results.runs)[0],
        answers=[answer(question, results) for question in results.outline.questions],
        figures=figures,
        examples={
            r.run.arm: _embed(r.folder.examples.read_bytes())
            for r in results.trainings
            if r is results.arms[r.run.arm][0]
        },
        metrics=[METRICS[name] for name in tables.shown_metrics(results)],
        tables=tables,
    )
    write_whole(folder.report, page)


def _save(plate: Plate, folder: StudyFolder) -> str:
    files = {"png": io.BytesIO(), "pdf": io.BytesIO()}
    for kind, file in files.items():
        plate.figure.savefig(file, format=kind, dpi=180)
        write_whole(folder.figures / f"{plate.name}.{kind}", file.getvalue())
    return _embed(files["png"].getvalue())


def _embed(png: bytes) -> str:
    return "data:image/png;base64," + base64.b64encode(png).decode()
