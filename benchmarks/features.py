"""Each feature through Python, and its limit: the work that no way of doing it could leave out.

`product.py` runs this with NAME SIZE python|limit, for the seconds that a second call takes.
"""

import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from gazerig.studies.report.page import write_report

Work = Callable[[int, Path], Any]
"""From the size of the input, and a new path for the output."""
SEED = 4711


class Feature(NamedTuple):
    unit: str
    sizes: tuple[int, int]
    command: Callable[[int], list[str]]
    """`--out` and a path are added to it, unless `suffix` is None."""
    suffix: str | None
    python: Work
    limit: Work
    limit_name: str


def on_all_cores(work: Callable[[Any], Any], items: Any) -> None:
    from gazerig.common.threads import usable_cores

    with ThreadPoolExecutor(usable_cores()) as pool:
        for _ in pool.map(work, items):
            pass


def decode(pattern: str, count: int, out: Path) -> None:
    import cv2

    paths = list(map(str, Path().glob(pattern)))
    on_all_cores(
        lambda n: cv2.imread(paths[n % len(paths)], cv2.IMREAD_UNCHANGED).shape, range(count)
    )


def render(count: int, out: Path) -> None:
    from gazerig.synth import Scene
    from gazerig.synth.recordings.writing import render_dataset

    render_dataset(Scene.load("rig.toml"), count, out, SEED)


def encode(count: int, out: Path) -> None:
    import cv2

    pair = [cv2.imread(f"frames/{kind}/0000/0000000.png", 0) for kind in ("images", "masks")]
    out.mkdir()
    on_all_cores(lambda n: cv2.imwrite(str(out / f"{n}.png"), pair[n % 2]), range(2 * count))


def preview(count: int, out: Path) -> None:
    from gazerig.synth.preview.sheet import Preview

    Preview.of_dataset(Path(f"frames{count}")).save(out)


def read_and_plot(pattern: str, count: int, out: Path) -> None:
    import pandas as pd
    from matplotlib.figure import Figure

    for path in Path().glob(pattern.format(count)):
        pd.read_csv(path)
    figure = Figure((10, 8))
    figure.subplots().plot([0, 1])
    figure.savefig(out, format="png", dpi=150)


def import_(count: int, out: Path) -> None:
    from gazerig.train3d.importers import import_dataset

    import_dataset("mpiifacegaze", f"mpii{count}", out)


def train(count: int, out: Path) -> None:
    from gazerig.studies.execute.model_folder import TrainingJob

    changes = {"train.samples": count, "train.validations": 1, "train.validation_samples": 48}
    TrainingJob.plan("rig.toml", changes=changes).run(out, SEED, lambda done: None)


def trunk_alone(count: int, out: Path) -> None:
    import torch

    from gazerig.train3d.config import Network
    from gazerig.train3d.network import GazeNetwork
    from gazerig.train3d.training.hardware import has_bfloat16, keep_freed_memory

    keep_freed_memory()
    trunk, crops = GazeNetwork(Network()).eye_trunk, torch.randn(192, 1, *Network().eye_px[::-1])
    for _ in range(count // 96):
        with torch.autocast("cpu", torch.bfloat16, has_bfloat16(crops.device)):
            features = trunk(crops)
        features.sum().backward()


def track(calibrates: bool, count: int, out: Path) -> None:
    from gazerig import Tracker
    from gazerig.synth.recordings import Recordings

    tracker, recordings = Tracker.load("model"), Recordings.open(f"frames{count}")
    if calibrates:
        tracker.calibrate(recordings.captures(), recordings.targets_mm())
    else:
        with warnings.catch_warnings(action="ignore"):  # that it is not calibrated
            tracker.predict_batch(recordings.captures())


def planes(count: int) -> list[int]:
    return [round(400 * n / count - 200) for n in range(count)]


def check(count: int, out: Path) -> None:
    from gazerig.studies.layout import LayoutCheck
    from gazerig.studies.report.layout_figure import write_check
    from gazerig.synth import Scene

    write_check(LayoutCheck.of(Scene.load("rig.toml", {"targets.depths_mm": planes(count)})), out)


def maps(count: int, out: Path) -> None:
    from gazerig.implicit.maps.sources import MapSource

    source = MapSource.open("fixations")
    for number in range(count):
        source.density(f"pictures/{number}.jpg")


def resnet_alone(count: int, out: Path) -> None:
    import torch

    from gazerig.train3d.trunks import resnet18

    trunk = resnet18(torch.nn.ReLU, 3).eval().requires_grad_(False)
    for _ in range(count):
        trunk(torch.zeros(1, 3, 304, 400))


def view(count: int, out: Path) -> None:
    from gazerig import Tracker
    from gazerig.synth.recordings import Recordings

    Tracker.load("model").calibrate_from_viewing(Recordings.open(f"viewing{count}"), "maps")


def report(count: int, out: Path) -> None:
    from gazerig import read_study

    write_report(read_study(f"study{count}"))


def command(text: str) -> Callable[[int], list[str]]:
    return lambda count: text.format(n=count, planes=str(planes(count)).replace(" ", "")).split()


frames = partial(decode, "frames/images/*/*.png")
BRIEF = "--set=train.validations=1 --set=train.validation_samples=48"
FEATURES = {
    "render": Feature(
        "frames",
        (20, 2000),
        command(f"render rig.toml --seed={SEED} --count={{n}}"),
        "",
        render,
        encode,
        "writing its PNG files",
    ),
    "preview": Feature(
        "rows",
        (20, 10_000),
        command("preview frames{n}"),
        ".png",
        preview,
        partial(read_and_plot, "frames{}/labels.csv"),
        "reading the table, and one plot",
    ),
    "import": Feature(
        "frames",
        (150, 10_000),
        command("import mpiifacegaze mpii{n}"),
        "",
        import_,
        partial(decode, "mpii150/jpeg/*"),
        "decoding the images",
    ),
    "train": Feature(
        "samples",
        (960, 19_200),
        command(f"train rig.toml {BRIEF} --set=train.samples={{n}}"),
        "",
        train,
        trunk_alone,
        "the eye trunk's two passes",
    ),
    "calibrate": Feature(
        "frames",
        (9, 450),
        command("calibrate model frames{n}"),
        ".json",
        partial(track, True),
        frames,
        "decoding the images",
    ),
    "predict": Feature(
        "frames",
        (20, 3000),
        command("predict model frames{n}"),
        ".csv",
        partial(track, False),
        frames,
        "decoding the images",
    ),
    "check": Feature(
        "planes",
        (1, 30),
        command("check rig.toml --set=targets.depths_mm={planes}"),
        "",
        check,
        partial(read_and_plot, "none"),
        "one plot",
    ),
    "fixation maps": Feature(
        "pictures",
        (1, 100),
        lambda count: [
            "fixations",
            "predict",
            "fixations",
            *(f"pictures/{n}.jpg" for n in range(count)),
        ],
        "",
        maps,
        resnet_alone,
        "a bare ResNet-18",
    ),
    "implicit calibration": Feature(
        "pictures",
        (10, 100),
        command("calibrate model viewing{n} --maps=maps"),
        ".json",
        view,
        lambda count, out: frames(30 * count, out),
        "decoding the images",
    ),
    "report": Feature(
        "runs",
        (5, 100),
        command("report study{n}"),
        None,
        report,
        partial(read_and_plot, "study{}/runs/*/errors.csv"),
        "reading the tables, and one plot",
    ),
}

if __name__ == "__main__":
    feature = FEATURES[sys.argv[1]]
    with tempfile.TemporaryDirectory(dir=".") as scratch:
        getattr(feature, sys.argv[3])(feature.sizes[0], Path(scratch, "first"))
        started = time.perf_counter()
        getattr(feature, sys.argv[3])(int(sys.argv[2]), Path(scratch, "timed"))
        print(time.perf_counter() - started)
