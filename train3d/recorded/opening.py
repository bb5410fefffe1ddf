"""A dataset, opened once for the many runs that read it."""

from gazerig.synth.digests import remembered
from gazerig.synth.recordings import Recordings


def open_dataset(folder: str) -> Recordings:
    labels = Recordings.labels_path(folder).stat()
    return _open(folder, labels.st_mtime_ns, labels.st_size)


@remembered()
def _open(folder: str, *version: int) -> Recordings:
    return Recordings.open(folder)
