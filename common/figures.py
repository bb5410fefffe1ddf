"""Turning a figure into files."""

import io
from collections.abc import Iterator
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine


def encode_figure(figure: Figure, *kinds: str, **options: Any) -> Iterator[bytes]:
    """One file's content for each kind. Left to lay it out, each `savefig` would draw it twice."""
    (figure.get_layout_engine() or ConstrainedLayoutEngine()).execute(figure)
    for kind in kinds:
        with matplotlib.rc_context({"figure.constrained_layout.use": False}):
            figure.set_layout_engine(None)
            figure.savefig(file := io.BytesIO(), format=kind, **options)
        yield file.getvalue()
