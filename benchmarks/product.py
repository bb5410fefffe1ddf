"""Times each feature on a small and a large input, from the command line and from Python.

Each figure has a process of its own. This one imports nothing heavy, as a child's peak memory
starts from its parent's.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from features import FEATURES

HERE = Path(__file__).resolve().parent


class Cost(NamedTuple):
    seconds: float
    peak_mb: float
    output: str


def run(*arguments: object) -> Cost:
    started = time.perf_counter()
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        process = subprocess.Popen(
            [sys.executable, *map(str, arguments)], stdout=output, stderr=errors
        )
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode, seconds = status, time.perf_counter() - started
        output.seek(0), errors.seek(0)
        if status:
            sys.exit(f"{arguments} failed:\n{errors.read()}")
        return Cost(seconds, usage.ru_maxrss / 1024, output.read())


def main(names: list[str]) -> None:
    sizes = {name: feature.sizes for name, feature in FEATURES.items()}
    if not Path("study100").exists():
        run(
            "-c", f"import sys; sys.path[0] = {str(HERE)!r}; import inputs; inputs.prepare({sizes})"
        )
    print(
        "| Feature | Input | Command (s) | Peak (MB) | Python (s) | Peak (MB) | Limit (s) | "
        "Python / limit |"
    )
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    for name in names:
        feature = FEATURES[name]
        for size in feature.sizes:
            with tempfile.TemporaryDirectory(dir=".") as scratch:
                out = [] if feature.suffix is None else ["--out", f"{scratch}/out{feature.suffix}"]
                command = run("-m", "gazerig", *feature.command(size), *out)
            python, limit = (
                run(HERE / "features.py", name, size, way) for way in ("python", "limit")
            )
            ours, least = float(python.output), float(limit.output)
            print(
                f"| {name} | {size:,} {feature.unit} | {command.seconds:.1f} | "
                f"{command.peak_mb:.0f} | "
                f"{ours:.2f} | {python.peak_mb:.0f} | {least:.2f} | {ours / least:.1f}× |",
                flush=True,
            )
    print("\nLimits:", "; ".join(f"{name}, {FEATURES[name].limit_name}" for name in names))
    for arguments in (["--help"], ["preview", "rig.toml", "--out", "preview.png"]):
        seconds = sorted(run("-m", "gazerig", *arguments).seconds for _ in range(3))[1]
        print(f"gazerig {' '.join(arguments)}: {seconds:.2f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=FEATURES, help="may repeat")
    parser.add_argument("--inputs", type=Path, help="a folder in which to keep them for next time")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        (inputs := options.inputs or Path(scratch)).mkdir(parents=True, exist_ok=True)
        os.chdir(inputs)
        main(options.only or list(FEATURES))
