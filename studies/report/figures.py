"""The report's figures. Each is drawn if it fits the study."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from matplotlib.figure import Figure

from gazerig.studies.analysis.results import Results
from gazerig.studies.report import (
    distribution_figures,
    factor_figures,
    ray_figures,
    training_figures,
    viewing,
)

FIGURES: dict[str, tuple[Callable[[Results], Figure | None], str]] = {
    "sweep": (
        factor_figures.sweep_lines,
        "Mean errors on the main test set. Bands are 95% intervals.",
    ),
    "grid": (factor_figures.heat_maps, "Mean errors on the main test set."),
    "errors": (
        distribution_figures.error_distributions,
        "Errors on the main test set, pooled over seeds. Dashed lines mark the quartiles, and the "
        "number is the median. The axes are logarithmic.",
    ),
    "cumulative": (
        distribution_figures.cumulative_curves,
        "The same errors, as cumulative curves.",
    ),
    "conditions": (
        distribution_figures.against_conditions,
        "Mean angle error against the gaze angle, the head's pose and the distance, where they "
        "vary. Each point has an equal share of the eyes.",
    ),
    "distances": (
        distribution_figures.distance_distributions,
        "Predicted minus true distance from the camera to the origin. On the right, how steady "
        "each estimate is.",
    ),
    "rays": (
        ray_figures.side_view,
        "Predicted and true rays from the side, for test samples spread evenly over the range of "
        "gaze. Each is shifted so that the true origins coincide in height.",
    ),
    "parameters": (
        training_figures.parameters_against_anatomy,
        "Each test eye's true anatomy, against what a linear map reads from its fitted parameters. "
        "The map was fitted to other people.",
    ),
    "means": (
        distribution_figures.means,
        "Mean angle error of each arm on the main test set, with its 95% interval.",
    ),
    "viewing": (
        viewing.gaze_on_maps,
        "The first test person's first pictures. The fixation map is in yellow.",
    ),
    "fitted": (
        viewing.fitted_against_true,
        "Each test eye's fitted parameters against the truth. For the regression, that is the best "
        "affine map of exact features. The eye model's kappa takes up any offset of the pupil.",
    ),
    "learning": (
        training_figures.learning_curves,
        "Mean miss at the target during training. Each arm trains and validates on its own target "
        "layout, so a low curve does not show that the ray is right elsewhere.",
    ),
}


class Plate(NamedTuple):
    name: str
    caption: str
    figure: Figure


def plates(results: Results) -> Iterator[Plate]:
    for name, (draw, caption) in FIGURES.items() if results.headline_metrics else ():
        if figure := draw(results):
            yield Plate(name, caption, figure)
