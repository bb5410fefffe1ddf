"""Writing `summary.csv`, the tables, the figures and `report.html`."""

import base64
from itertools import product
from pathlib import Path

from filelock import FileLock
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from gazerig.common.csv_file import to_csv
from gazerig.common.folders import write_whole
from gazerig.studies.analysis.comparisons import ONE_SEED
from gazerig.studies.analysis.results import Results
from gazerig.studies.metrics import METRICS
from gazerig.studies.plan.arms import REFERENCE_NAMES
from gazerig.studies.report import condition_tables, method_tables, rig_table, tables, viewing
from gazerig.studies.report.answers import ONE_SEED_ADVICE, answers
from gazerig.studies.report.cautions import cautions
from gazerig.studies.report.figures import FIGURES, Plate, plates
from gazerig.studies.report.marks import some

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
    condition_tables.by_condition,
    condition_tables.between_people,
    condition_tables.data_quality,
    tables.by_part,
    tables.anatomy_explained,
    rig_table.rig,
    method_tables.arms,
    method_tables.recipe,
    method_tables.costs,
)
MOST_EXAMPLES = 8


def write_report(
    whole: Results, shown: Results | None = None, width_mm: float | None = None
) -> None:
    """`summary.csv` has every arm, whichever are `shown`."""
    if not (results := shown or whole).arms:
        return
    folder = results.folder
    with FileLock(folder.path / ".report.lock"):
        write_whole(folder.summary, to_csv(whole.summary, "%.6g"))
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
        figures = {
            plate.name: (plate.caption, _save(plate, folder.figures))
            for plate in plates(results, width_mm)
        }
        for name, kind in product(FIGURES.keys() - figures.keys(), ("png", "pdf")):
            (folder.figures / f"{name}.{kind}").unlink(missing_ok=True)  # of other arms
        trained = {r.run.arm: r for r in reversed(results.trainings) if r.run.arm in results.arms}
        arms = some([arm for arm in results.arms if arm in trained], MOST_EXAMPLES)
        places = {arm: trained[arm].folder for arm in arms}
        page = TEMPLATES.get_template("page.html").render(
            results=results,
            first=trained[arms[0]] if arms else results.runs[0],
            answers=list(answers(results)),
            advice=ONE_SEED_ADVICE if any(c.verdict == ONE_SEED for c in results.compared) else "",
            sheets=sheets,
            references=list(REFERENCE_NAMES.values()),
            cautions=list(cautions(results)),
            viewings=[result.run.viewing for result in viewing.implicit_runs(results).values()],
            figures=figures,
            trains=bool(arms),
            width_mm=width_mm,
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
    write_whole(folder / f"{plate.name}.png", plate.png, sync=False)
    write_whole(folder / f"{plate.name}.pdf", plate.pdf, sync=False)
    return _embed(plate.png)


def _embed(png: bytes) -> str:
    return "data:image/png;base64," + base64.b64encode(png).decode()
