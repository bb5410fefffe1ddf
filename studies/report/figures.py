"""The report's figures. Each is drawn if it fits the study."""

import warnings
from collections.abc import Callable, Iterator
from typing import NamedTuple

import matplotlib

from gazerig.common.figures import encode_figure
from gazerig.studies.analysis.results import Results
from gazerig.studies.report import (
    condition_figures,
    distribution_figures,
    factor_figures,
    ray_figures,
    training_figures,
    viewing,
)
from gazerig.studies.report.panels import Panels, compose
from gazerig.studies.report.style import FONT_PT, NARROW_FONT_PT, NARROW_MM, STYLE, WIDTH_MM

FIGURES: dict[str, tuple[Callable[[Results], Panels], str]] = {
    "sweep": (
        factor_figures.sweep_panels,
        "Mean errors on the main test set. Bars are 95% intervals.",
    ),
    "grid": (factor_figures.grid_panels, "Mean errors on the main test set."),
    "errors": (
        distribution_figures.errors_panels,
        "Errors on the main test set, pooled over seeds. Dashed lines mark the quartiles, and the "
        "number is the median. The axes are logarithmic.",
    ),
    "cumulative": (
        distribution_figures.cumulative_panels,
        "The same errors, as cumulative curves.",
    ),
    "conditions": (
        condition_figures.conditions_panels,
        "Mean angle error against the gaze angle, the head's pose and the distance, where they "
        "vary. Each point has an equal share of the eyes, and its bar is a 95% interval.",
    ),
    "screen": (
        condition_figures.screen_panels,
        "Mean angle error (°) by where the target is, as the viewer sees the screen.",
    ),
    "people": (distribution_figures.people_panels, "Each dot is one test person, over all seeds."),
    "distances": (
        distribution_figures.distances_panels,
        "Predicted minus true distance from the camera to the origin. Less its bias, it shows how "
        "steady each estimate is.",
    ),
    "rays": (
        ray_figures.rays_panels,
        "Predicted and true rays from the side, for test samples spread evenly over the range of "
        "gaze. Each is shifted so that the true origins coincide in height.",
    ),
    "parameters": (
        training_figures.parameters_panels,
        "Each test eye's true anatomy, against what a linear map reads from its fitted parameters. "
        "The map was fitted to other people.",
    ),
    "means": (
        distribution_figures.means_panels,
        "Mean angle error of each arm on the main test set, with its 95% interval.",
    ),
    "viewing": (
        viewing.viewing_panels,
        "The first test person's first pictures. The fixation map is in yellow.",
    ),
    "fitted": (
        viewing.fitted_panels,
        "Each test eye's fitted parameters against the truth. For the regression, that is the best "
        "affine map of exact features. The eye model's kappa takes up any offset of the pupil.",
    ),
    "learning": (
        training_figures.learning_panels,
        "Mean miss at the target during training. Each arm trains and validates on its own target "
        "layout, so a low curve does not show that the ray is right elsewhere.",
    ),
}


BESIDE_ANSWERS = {"means": 105}
"""The width in mm of the one figure that shares the first screen."""


class Plate(NamedTuple):
    name: str
    caption: str
    png: bytes
    pdf: bytes


def plates(results: Results, width_mm: float | None = None) -> Iterator[Plate]:
    for name, (panels_of, caption) in FIGURES.items() if results.headline_metrics else ():
        if not (panels := panels_of(results)).draws:
            continue
        own_mm = width_mm or BESIDE_ANSWERS.get(name, WIDTH_MM)
        font_pt, dpi = (NARROW_FONT_PT, 300) if own_mm < NARROW_MM else (FONT_PT, 180)
        with matplotlib.rc_context(STYLE | {"font.size": font_pt}), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph")  # a name in a script that the font lacks
            png, pdf = encode_figure(compose(panels, own_mm, font_pt), "png", "pdf", dpi=dpi)
        yield Plate(name, caption, png, pdf)
