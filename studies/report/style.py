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
WIDTH_INCHES = 9.5
STYLE: dict[Any, Any] = {
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 11,
    "axes.titlelocation": "left",
    "figure.constrained_layout.use": True,
    "legend.frameon": False,
    "pdf.fonttype": 42,
    "text.parse_math": False,
}
