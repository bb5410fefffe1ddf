"""Turning other tools' datasets into dataset folders."""

from pathlib import Path

from gazerig.common.errors import InputError
from gazerig.common.progress import progress
from gazerig.train3d.importers.composition import unityeyes_parts
from gazerig.train3d.importers.gazecapture import gazecapture_parts
from gazerig.train3d.importers.mpii import mpiifacegaze_parts, mpiigaze_parts
from gazerig.train3d.importers.writer import Imported, check_outside, write_import

READERS = {
    "unityeyes": unityeyes_parts,
    "mpiigaze": mpiigaze_parts,
    "mpiifacegaze": mpiifacegaze_parts,
    "gazecapture": gazecapture_parts,
}


def import_dataset(kind: str, source: str | Path, out: str | Path) -> Imported:
    """What `gazerig import` does. The source is only read."""
    source, out = Path(source), Path(out)
    if kind.casefold() not in READERS:
        raise InputError(f"{kind}: cannot be imported; name one of: {', '.join(READERS)}, video")
    if not source.exists():
        raise InputError(f"{source}: no such folder")
    if source.is_file() and not (kind == "gazecapture" and source.name.partition(".")[0].isdigit()):
        raise InputError(f"{source}: is a file; unpack it, and name the folder")
    check_outside(source, out)
    parts = READERS[kind.casefold()](source)
    with progress({kind: len(parts)}) as update:
        return write_import(kind.casefold(), parts, out, lambda done: update(kind, done))
