"""A run's folder: what is stored where, and whether it is still whole."""

import json
import zipfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gazerig.common.digests import digest_of, text_digest
from gazerig.common.folders import write_whole
from gazerig.common.images import is_whole_png
from gazerig.common.settings import Table, merge
from gazerig.studies.plan.run import Run
from gazerig.synth.scene.stored import IDEAL_EYES, NO_ROOM
from gazerig.train3d.config import Network

Record = dict[str, Any]


class File:
    """A path within a folder, as an attribute."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __get__(self, folder: Any, kind: type) -> Path:
        return folder.path / self.name


@dataclass(frozen=True)
class RunFolder:
    path: Path

    settings = File("run.json")
    record = File("record.json")
    """Timings, versions and the files' digests. Written last, it marks the run as finished."""
    earlier_record = File("earlier-record.json")
    """While a damaged run is made again, this vouches for its model."""
    errors = File("errors.csv")
    curve = File("curve.csv")
    model = File("model.safetensors")
    examples = File("examples.png")
    viewing = File("viewing.npz")
    failure = File("failure.txt")
    """Why it stopped, on the first line, and then any traceback."""
    slurm_job = File("slurm-job.txt")

    @property
    def finished(self) -> bool:
        return self.record.exists()

    def read_run(self) -> Run | None:
        """None if the file is missing or damaged."""
        with suppress(FileNotFoundError, ValueError, TypeError, KeyError):
            table = json.loads(self.settings.read_bytes())
            table["data"] = _as_meant(table["data"])
            table["test_data"] = {
                name: _as_meant(d) for name, d in dict(table["test_data"]).items()
            }
            return Run.model_validate(table | {"network": Network.stored(table["network"])})
        return None

    def write_run(self, run: Run) -> None:
        write_whole(self.settings, run.model_dump_json(indent=2, exclude_none=True))

    def read_record(self) -> Record:
        """Empty if the file is missing or damaged."""
        with suppress(FileNotFoundError, ValueError):
            record = json.loads(
                (self.record if self.finished else self.earlier_record).read_bytes()
            )
            return record if isinstance(record, dict) and "versions" in record else {}
        return {}

    def finish(self, run: Run, record: Record, written: list[Path]) -> None:
        self.write_run(run)
        record = record | {"job": run.job, "files": {path.name: _digest(path) for path in written}}
        write_whole(self.record, json.dumps(record, indent=2))
        self.earlier_record.unlink(missing_ok=True)

    def reopen(self) -> None:
        self.record.replace(self.earlier_record)

    def is_whole(self, path: Path) -> bool:
        if not path.is_file():
            return False
        if "files" in (record := self.read_record()):
            return record["files"].get(path.name) == _digest(path)
        # Version 0.1.0 kept no digests.
        if path == self.viewing:
            return zipfile.is_zipfile(path)
        return is_whole_png(path) if path == self.examples else path.read_bytes().endswith(b"\n")

    def damaged_file(self, run: Run | None) -> Path | None:
        """The first that the report needs and cannot trust. It can do without the others."""
        if not run:
            return self.settings
        if not self.read_record():
            return self.record
        needed = [self.errors, self.curve] if run.trains else [self.errors]
        if run.viewing and self.viewing.exists():
            needed.append(self.viewing)
        return next((path for path in needed if not self.is_whole(path)), None)

    def why_unfinished(self) -> str:
        if self.failure.exists():
            return self.failure.read_text("utf-8", "replace").partition("\n")[0]
        if self.slurm_job.exists():
            return f"it was sent to Slurm as job {self.slurm_job.read_text()}"
        return "it was interrupted; run the study again"


def _as_meant(data: Table) -> Table:
    """A stored scene spells out every key that there was."""
    if "people" not in data:
        return data
    return merge(IDEAL_EYES, {} if "tone_curve" in data["rig"] else NO_ROOM, data)


def _digest(path: Path) -> str:
    return (text_digest if path.suffix == ".csv" else digest_of)(path.read_bytes())
