"""Laying out a figure."""

import matplotlib
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine


def fix_layout(figure: Figure) -> None:
    """Lay it out once. Left to itself, each `savefig` would draw it all twice."""
    (figure.get_layout_engine() or ConstrainedLayoutEngine()).execute(figure)
    with matplotlib.rc_context({"figure.constrained_layout.use": False}):
        figure.set_layout_engine(None)
