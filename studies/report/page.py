"""Writing `summary.csv`, the tables, the figures and `report.html`."""

import base64
import warnings
from pathlib import Path

import matplotlib
from filelock import FileLock
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from gazerig.common.csv_file import to_csv
from gazerig.common.figures import encode_figure
from gazerig.common.folders import write_whole
from gazerig.studies.analysis.comparisons import ONE_SEED
from gazerig.studies.analysis.results import Results
from gazerig.studies.metrics import METRICS
from gazerig.studies.plan.arms import REFERENCE_NAMES
from gazerig.studies.report import method_tables, tables, viewing
from gazerig.studies.report.answers import ONE_SEED_ADVICE, answers
from gazerig.studies.report.cautions import cautions
from gazerig.studies.report.figures import Plate, plates
from gazerig.studies.report.marks import some
from gazerig.studies.report.style import STYLE

TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=StrictUndefined
)
SHEETS = (
    tables.across_sets,
    tables.overall,
    tables.comparisons,
    tables.published,
    viewing.by_setting,
    viewing.fitted_parameters,
    tables.by_part,
    tables.anatomy_explained,
    method_tables.arms,
    method_tables.recipe,
    method_tables.costs,
)
MOST_EXAMPLES = 8


def write_report(results: Results) -> None:
    if not results.arms:
        return
    folder = results.folder
    with FileLock(folder.path / ".report.lock"):
        write_whole(folder.summary, to_csv(results.summary, "%.6g"))
        sheets = {
            make.__name__: [sheet for sheet in make(results) if sheet.rows] for make in SHEETS
        }
        for sheet in (sheet for group in sheets.values() for sheet in group):
            for kind, text in {
                "csv": sheet.csv(),
                "md": sheet.markdown(),
                "tex": sheet.latex(),
            }.items():
                write_whole(folder.tables / f"{sheet.name}.{kind}", text, sync=False)
        with matplotlib.rc_context(STYLE), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph")  # a name in a script that the font lacks
            figures = {
                plate.name: (plate.caption, _save(plate, folder.figures))
                for plate in plates(results)
            }
        trained = {r.run.arm: r for r in reversed(results.trainings) if r.run.arm in results.arms}
        shown = some([arm for arm in results.arms if arm in trained], MOST_EXAMPLES)
        places = {arm: trained[arm].folder for arm in shown}
        page = TEMPLATES.get_template("page.html").render(
            results=results,
            first=trained[shown[0]] if shown else results.runs[0],
            answers=list(answers(results)),
            advice=ONE_SEED_ADVICE if any(c.verdict == ONE_SEED for c in results.compared) else "",
            sheets=sheets,
            references=list(REFERENCE_NAMES.values()),
            cautions=list(cautions(results)),
            viewings=[result.run.viewing for result in viewing.implicit_runs(results).values()],
            figures=figures,
            trains=bool(shown),
            examples={
                arm: _embed(f.examples.read_bytes())
                for arm, f in places.items()
                if f.is_whole(f.examples)
            },
            metrics=[METRICS[name] for name in results.metrics],
            machines=method_tables.machines(results),
            synthetic=not any(d.folder for r in results.runs for d in r.run.test_data.values()),
        )
        write_whole(folder.report, page)


def _save(plate: Plate, folder: Path) -> str:
    png, pdf = encode_figure(plate.figure, "png", "pdf", dpi=180)
    write_whole(folder / f"{plate.name}.png", png, sync=False)
    write_whole(folder / f"{plate.name}.pdf", pdf, sync=False)
    return _embed(png)


def _embed(png: bytes) -> str:
    return "data:image/png;base64," + base64.b64encode(png).decode()
