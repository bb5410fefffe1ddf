"""The look that every figure shares."""

from typing import Any

# Okabe and Ito's palette, which stays distinct with colour blindness.
COLOURS = (
    "#D55E00",
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#CC79A7",
    "#56B4E9",
    "#000000",
    "#8C564B",
    "#7F3FBF",
)
TRUTH_COLOUR, FLOOR_COLOUR = "#444444", "#999999"
WIDTH_MM, NARROW_MM = 240, 130
FONT_PT, NARROW_FONT_PT = 10, 8.5
"""The smallest text is five sixths of this, and journals ask for 7 pt."""
STYLE: dict[Any, Any] = {
    "font.size": FONT_PT,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": "medium",
    "axes.titlelocation": "left",
    "figure.constrained_layout.use": True,
    "legend.handlelength": 3,
    "legend.frameon": False,
    "pdf.fonttype": 42,
    "text.parse_math": False,
}
