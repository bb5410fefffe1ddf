"""The report's statement of the rig."""

from collections.abc import Iterable, Iterator

from gazerig.common.settings import show
from gazerig.common.words import counted, listed
from gazerig.studies.analysis.results import Results
from gazerig.studies.metrics import MAIN_TEST_SET
from gazerig.studies.plan.run import Data, Run
from gazerig.studies.report.sheets import Reading, Sheet
from gazerig.train3d.sources.datasets import Recorded
from gazerig.train3d.sources.scenes import Rendered

MOST_VALUES = 4


def rig(results: Results) -> Iterator[Sheet]:
    """Where the arms differ, each value is listed."""
    runs = [runs[0].run for runs in results.arms.values()]
    columns = {
        "Training": [_described(run.data, _trained(run)) for run in runs if run.trains],
        "Main test set": [_tested(results, run) for run in runs],
    }
    columns = {name: tables for name, tables in columns.items() if tables}
    aspects = dict.fromkeys(key for tables in columns.values() for table in tables for key in table)
    rows: list[list[str | Reading]] = [
        [aspect, *(_either(table.get(aspect) for table in tables) for tables in columns.values())]
        for aspect in aspects
    ]
    yield Sheet("rig", "The rig", ["Part", *columns], rows)


def _tested(results: Results, run: Run) -> dict[str, str]:
    data, errors = run.test_data[MAIN_TEST_SET], results.pooled(run.arm)
    people, scene = errors["person"].nunique(), results.arms[run.arm][0].record.get("scene")
    if scene:
        return _described(data, people) | _described(Rendered.parse(scene), people)
    near_cm, far_cm = errors["eye_distance_mm"].quantile([0.01, 0.99]) / 10
    described = _described(data, people)
    described.setdefault("Distances", f"eyes at {near_cm:.0f}–{far_cm:.0f} cm")
    return described


def _trained(run: Run) -> int:
    """0 for a dataset, which the report does not open."""
    return 0 if isinstance(run.data, Recorded) else run.train.set_people(run.data)


def _either(texts: Iterable[str | None]) -> str:
    return listed(dict.fromkeys(filter(None, texts)), MOST_VALUES, "; or ") or "–"


def _described(data: Data, people: int) -> dict[str, str]:
    if isinstance(data, Recorded):
        return {"Frames": data.place, "People": f"{people:,} in all" if people else ""}
    camera, screen, eyes = data.rig, data.screen, data.people
    lights = f"{counted(len(camera.lights_mm), 'light')} at {show(camera.lights_mm)} mm"
    least, most = camera.room_shares
    if most:
        lights = (
            "The room's" if least == 1 else f"{lights}, and {least:.0%} to {most:.0%} room light"
        )
    size_mm = f"{screen.size_mm[0]:g}×{screen.size_mm[1]:g} mm"
    kind = "ideal" if eyes.has_ideal_eyes else "imperfect"
    return {
        "Sensor": f"{camera.image_px[0]}×{camera.image_px[1]} px, {camera.spectrum}, with a focal "
        f"length of {camera.focal_px[0]:g} px, tilted up by {camera.camera_pitch_deg:g}°",
        "Screen": f"{size_mm}, centred at {show(screen.centre_mm)} mm" * data.targets.use_screen,
        "Lights": lights if camera.glints else f"{lights}, with no glints",
        "Distances": data.place,
        "People": f"{people:,} with {kind} eyes, {eyes.spectacles:.0%} in spectacles, "
        f"{counted(eyes.frames_each, 'frame')} each",
    }
