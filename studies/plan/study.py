"""From a study file to the runs that it calls for.

Settings are layered, and later ones win: the file, the preset, `--set`, the arm's own values.
The default preset, which the user did not ask for, comes before the file.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from gazerig.common.digests import look_again
from gazerig.common.errors import InputError
from gazerig.common.folders import read_marker
from gazerig.common.settings import (
    MAX_FILE_BYTES,
    NotAListError,
    Table,
    anchor_paths,
    flatten,
    merge,
    nest,
    read_toml,
    show,
)
from gazerig.studies.plan.arms import FLOOR, Arm, check_count, check_unreserved, expand, pairs
from gazerig.studies.plan.idle import check_effects
from gazerig.studies.plan.resolved_file import KIND, NAME, is_cut_short
from gazerig.studies.plan.resolving import Plan, eye_keys
from gazerig.studies.plan.run import Run
from gazerig.studies.plan.schema import Outline, Recipe, StudyFile
from gazerig.studies.plan.sizes import USUAL_TEST_PEOPLE, check_test_frames, check_test_people
from gazerig.synth.scene import Scene
from gazerig.synth.scene.camera_file import read_cameras
from gazerig.synth.scene.population import EYE_KEYS
from gazerig.synth.scene.stored import current_keys
from gazerig.train3d.config import NETWORK_NAME, Testing

BUILTIN_STUDIES = Path(__file__).parent.parent / "builtin"
PRESETS = read_toml("presets", Path(__file__).parent, "preset")
FLOOR_KEYS = {"train": {"origin_weight": 1}}


@dataclass(frozen=True)
class Study:
    resolved: Table
    """Every setting spelt out. As a study file, it gives the same runs."""
    runs: tuple[Run, ...]
    notes: tuple[str, ...]
    """One for each setting of the user's that is overruled, unused or perhaps misspelt."""
    source: Path

    @classmethod
    def load(
        cls,
        name_or_path: str | Path,
        preset: str | None = None,
        changes: Mapping[str, Any] | None = None,
    ) -> Self:
        """A built-in study or a TOML file, with changes such as `{"train.samples": 5000}`."""
        look_again()
        source = Path(name_or_path).resolve()
        if source.is_file() and 0 < source.stat().st_size < MAX_FILE_BYTES and is_cut_short(source):
            raise InputError(
                f"{name_or_path}: is cut short; run the study's own file, or if you removed the "
                "last line yourself, remove the first too"
            )
        written = _layer(read_toml(name_or_path, BUILTIN_STUDIES, "study"))
        if is_stored := source.name == NAME and read_marker(source.parent)[0] == KIND:
            written = current_keys(written, source.parent, KIND)
        changed = _layer(anchor_paths(nest(changes or {}), Path())) | (
            {"preset": preset} if preset else {}
        )
        outline = Outline.parse(Outline.own_keys(merge(written, changed)))
        presets = outline.presets
        preset_keys = flatten(preset_table(outline.preset, presets))
        own = {
            outline.preset: nest({k: v for k, v in flatten(written).items() if k in preset_keys})
        }
        if "preset" not in written | changed:
            presets = merge(presets, own)
        elif "preset" not in changed and is_stored:  # its preset may have gained keys since
            presets = merge(own, presets)
        from_preset = _layer(preset_table(outline.preset, presets))
        layered = merge(written, from_preset, changed)

        outline = Outline.parse(Outline.own_keys(layered))
        arms = expand(outline)
        check_unreserved(outline.arms)
        frames_each = _most_frames_each(layered, arms)
        base = Plan.of(layered, {}, frames_each)
        _check_references(outline, arms, base.settings)
        plans = {name: _plan(layered, arm, frames_each) for name, arm in arms.items()}
        is_trained = any(plan.settings.tracker.trains for plan in plans.values())
        if not is_trained and "seeds" not in written | changed:  # they would all be alike
            return cls.load(name_or_path, preset, {**(changes or {}), "seeds": 1})
        if outline.origins and _has_floor(base, plans):
            plans[FLOOR] = Plan.of(layered, FLOOR_KEYS, frames_each)
        check_count(outline.seeds * sum(len(p.folds) for name, p in plans.items() if name != FLOOR))

        trained_on = {p.data.folder or "" for p in plans.values() if p.settings.tracker.trains}
        tested_on = {d.folder for p in plans.values() for d in p.test_data.values() if d.folder}
        runs = [
            run
            for name, plan in plans.items()
            for run in plan.runs(name, trained_on, tested_on)
            if name != FLOOR or run.seed == 0  # no verdict rests on it
        ]
        check_test_frames(runs)
        _check_faces(runs)
        check_effects(outline, arms, runs)
        if len(arms) > 1:
            check_test_people(runs)
        notes = [*_overruled(outline, written, from_preset, changed)]
        if not is_trained and outline.seeds > 1:
            notes.append("seeds: nothing is trained, so every seed gives the same results")
        if not (is_trained or base.settings.dataset):
            notes += _for_training(changed if is_stored else merge(written, changed))
        notes += [note for plan in plans.values() for note in plan.notes]
        return cls(
            _resolved(base.settings, layered, from_preset, arms),
            tuple(sorted(runs, key=lambda run: (run.seed, not run.trains))),
            tuple(dict.fromkeys(notes)),
            source,
        )


def preset_table(name: str, amendments: Table | None = None) -> Table:
    presets = merge(PRESETS, amendments or {})
    if name not in presets:
        raise InputError(f"preset: {name!r} is unknown; use one of: {', '.join(presets)}")
    return presets[name]


def _layer(table: Table) -> Table:
    """With each factor under one spelling, so that a later layer replaces it."""
    vary = table.get("vary")
    return read_cameras(table) | ({"vary": flatten(vary)} if isinstance(vary, dict) else {})


def _most_frames_each(layered: Table, arms: dict[str, Arm]) -> int:
    """One number for all the arms, so that a sample shows the same person in each."""
    usual = flatten(layered).get("test.samples", Testing().samples)
    counts = [flatten(arm.own).get("test.samples", usual) for arm in arms.values()]
    # Planning refuses any other value.
    least = min((int(n) for n in counts if isinstance(n, int | float) and 0 < n < 2**63), default=0)
    return max(least // USUAL_TEST_PEOPLE, 1)


def _plan(layered: Table, arm: Arm, frames_each: int) -> Plan:
    try:
        return Plan.of(layered, arm.own, frames_each)
    except InputError as error:
        if any(f"{factor}.".startswith(f"{error.key}.") for factor in arm.levels):
            if isinstance(error, NotAListError):
                error.fix = "vary takes a list of such lists"
            raise error.under("vary.") from None
        if arm.levels:
            raise InputError(f"{error} (with {arm.name})") from None
        raise error.under(f"arms.{arm.base}.") from None


def _has_floor(base: Plan, plans: dict[str, Plan]) -> bool:
    """A network must be trained, on data whose true origins are known."""
    known = all(data.knows_origins for data in (base.data, *base.test_data.values()))
    trains = any(plan.settings.tracker.trains for plan in plans.values())
    return known and base.settings.tracker.trains and trains


def _check_references(outline: Outline, arms: dict[str, Arm], settings: StudyFile) -> None:
    keys = merge(settings.table(), {"calibration": Scene.own_keys(settings.table())})
    if outline.sweep and outline.sweep not in flatten(keys):
        raise InputError(f"sweep: {outline.sweep!r} is not a key, such as train.people")
    for question in outline.questions:
        pairs(arms, question.arm, question.against)
    bases = {"", *(arm.base for arm in arms.values()), *arms}
    for row in (row for table in outline.published for row in table.rows if row.arm not in bases):
        raise InputError(f"published: {row.arm!r} is no arm")


def _check_faces(runs: list[Run]) -> None:
    for run in runs:
        for data in [*run.test_data.values(), *[run.data] * run.trains]:
            if not isinstance(data, Scene):
                data.open().need_face(
                    NETWORK_NAME if run.tracker.is_network else "a dataset's test"
                )
            elif run.tracker.is_network:
                data.need_face(NETWORK_NAME, f"arms.{run.arm}.tracker.kind")


def _resolved(settings: StudyFile, layered: Table, preset: Table, arms: dict[str, Arm]) -> Table:
    resolved = settings.table()
    if settings.tracker.model or settings.tracker.own_code:  # what they settle is not for every arm
        resolved |= {key: layered.get(key, {}) for key in ("network", "calibration")}
    resolved["calibration"] = merge(
        resolved["calibration"], Scene.own_keys(layered.get("calibration", {}))
    )
    resolved["test"]["rig"] = layered.get("test", {}).get("rig", {})
    people = {
        key: value for key, value in resolved["test"]["people"].items() if key not in EYE_KEYS
    }
    resolved["test"]["people"] = people | eye_keys(layered.get("test", {}))
    keys = flatten(merge({"test": layered.get("test", {})}, *(arm.own for arm in arms.values())))
    if settings.dataset or any(key.rpartition(".")[2] in ("scene", "dataset") for key in keys):
        # Spelt out, the defaults for one scene or dataset would be laid over all the others.
        resolved |= {key: layered.get(key, {}) for key in Recipe.model_fields}
        for table, written in ((resolved, layered), (resolved["test"], layered.get("test", {}))):
            for key in Scene.model_fields:
                del table[key]
            table |= Scene.own_keys(written)
    else:
        del resolved["scene"]  # a path would not travel
    values = flatten(resolved)
    resolved["presets"] = {
        settings.preset: nest({key: values[key] for key in flatten(preset) if key in values})
    }
    return resolved


def _for_training(table: Table) -> Iterator[str]:
    """A note on each scene key that a study which trains nothing has no use for."""
    followed = flatten({"rig": table.get("rig", {}), "people": eye_keys(table)})
    for key in (key for key in flatten(Scene.own_keys(table)) if key not in followed):
        yield f"{key}: shapes training, and nothing is trained; for the test, set test.{key}"


def _overruled(outline: Outline, written: Table, preset: Table, changed: Table) -> Iterator[str]:
    for name in set(outline.presets) - {*PRESETS, outline.preset}:
        yield f"presets.{name}: not used, as this run's preset is {outline.preset}"
    for arm in set(changed.get("arms", {})) - set(written.get("arms", {})):
        yield f"arms.{arm}: the file has no such arm, so --set adds it"
    in_file, on_command_line = flatten(written), flatten(changed)
    for key, value in flatten(preset).items():
        if key not in {*on_command_line, *outline.vary} and in_file.get(key, value) != value:
            yield (
                f"{key}: the {outline.preset} preset's {show(value)} replaces the file's "
                f"{show(in_file[key])}; to keep yours, put it under [presets.{outline.preset}]"
            )
    for key in outline.vary.keys() & on_command_line:
        yield f"{key}: is varied, so --set does not reach the arms"
    for arm, own in outline.arms.items():
        for key, value in flatten(own).items():
            if on_command_line.get(key, value) != value or key in changed.get("vary", {}):
                yield f"{key}: the arm {arm} keeps its own {show(value)}"
