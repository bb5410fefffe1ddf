"""A commented copy of a built-in study or scene, to start from: `gazerig init`."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from gazerig.common.errors import InputError
from gazerig.common.folders import write_whole
from gazerig.common.settings import Table, flatten, read_toml, show
from gazerig.implicit.config import Viewing
from gazerig.studies.plan.study import BUILTIN_STUDIES, PRESETS
from gazerig.synth.scene import BUILTIN_SCENES, Scene
from gazerig.synth.scene.population import REAL_EYES
from gazerig.train3d.config import Calibration, Network, Training

STUDY_GUIDE = """
# Run this with: gazerig study {file} --out results
#
# Keys above the first [table] apply to every arm. Later wins: this file, a preset that you name,
# --set, and the arm's own values. A table such as [presets.cpu] amends that preset.
# Scene keys shape the training data. The test set has its own, under [test].
#
# To ask a question, add an arm:          [arms.noisy]
#                                         rig.read_noise_grey = 8
# or sweep a key, or two for a grid:      [vary]
#                                         rig.read_noise_grey = [1.5, 4, 8]
"""


def write_starter(name: str, path: Path, scene: bool = False) -> None:
    """A name that both have is the study's, unless `scene` is set."""
    studies, scenes = (
        [p.stem for p in sorted(f.glob("*.toml"))] for f in (BUILTIN_STUDIES, BUILTIN_SCENES)
    )
    if name in studies and not scene:
        text = _study(name, path)
    elif name in scenes:
        text = _scene(name)
    else:
        study = "" if scene else f"a study ({', '.join(studies)}) or "
        raise InputError(f"{name}: is not built in; name {study}a scene ({', '.join(scenes)})")
    if path.exists() or path.is_symlink():
        raise InputError(f"{path}: already exists; name a new file")
    write_whole(path, text)


def _study(name: str, path: Path) -> str:
    text = (BUILTIN_STUDIES / f"{name}.toml").read_text("utf-8")
    written = read_toml(name, BUILTIN_STUDIES, "study")
    scene = Scene.load(written.get("scene", "supplement"))
    sections = {
        **dict(scene),
        "network": Network(),
        "train": Training(),
        "calibration": Calibration(),
    }
    sections |= {"viewing": Viewing()} if name == "implicit" else {}
    taken = (
        flatten(written)
        | flatten(PRESETS["quick"])
        | flatten(written.get("presets", {}).get("quick", {}))
    )
    lines = ["", "# Other keys, with their values here. Take the # from one to change it.", ""]
    for section, settings in sections.items():
        for key, value, meaning in _keys(settings):
            if not any(f"{each}.".startswith(f"{section}.{key}.") for each in taken):
                lines.append(f"# {section}.{key} = {value}  # {meaning}")
        lines.append("")
    heading, _, rest = text.partition("\n\n")
    tables = re.search(r"(?m)^(?:#.*\n)*\[", rest)
    cut = tables.start() if tables else len(rest)
    guide = STUDY_GUIDE.format(file=" ".join(path.name.split()))
    return f"{heading}\n#{guide}\n{rest[:cut].rstrip()}\n" + "\n".join(lines) + "\n" + rest[cut:]


def _scene(name: str) -> str:
    written: Table = read_toml(name, BUILTIN_SCENES, "scene")
    lines = [(BUILTIN_SCENES / f"{name}.toml").read_text("utf-8").partition("\n\n")[0]]
    lines.append("#\n# A key behind a # is at its default. gazerig preview draws the result.")
    for section, settings in Scene.load(name):
        lines.append(f"\n[{section}]")
        for key, value, meaning in _keys(settings):
            line = f"{key} = {value}  # {meaning}"
            lines.append(line if key in written.get(section, {}) else f"# {line}")
    return "\n".join(lines) + "\n"


def _keys(settings: BaseModel) -> Iterator[tuple[str, str, str]]:
    for key, field in type(settings).model_fields.items():
        meaning = " ".join(str(field.description).replace("`", "").split())
        real = f" Real eyes have {_toml(REAL_EYES[key])}." if key in REAL_EYES else ""
        yield key, _toml(getattr(settings, key)), meaning + real


def _toml(value: Any) -> str:
    if isinstance(value, BaseModel):
        return f"{{ {', '.join(f'{key} = {show(each)}' for key, each in value)} }}"
    return "..." if value is None else show(value)
