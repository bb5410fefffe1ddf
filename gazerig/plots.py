"""Each figure of a report, as a function that draws a study's results on your own `Axes`.

Lines carry their labels, so `axes.legend()` names them. `results.only(arms)` picks the arms.
"""

from gazerig.studies.report.condition_figures import conditions, screen
from gazerig.studies.report.distribution_figures import cumulative, distances, errors, means, people
from gazerig.studies.report.factor_figures import grid, sweep
from gazerig.studies.report.ray_figures import rays
from gazerig.studies.report.training_figures import learning, parameters
from gazerig.studies.report.viewing import fitted, viewing

__all__ = [
    "conditions",
    "cumulative",
    "distances",
    "errors",
    "fitted",
    "grid",
    "learning",
    "means",
    "parameters",
    "people",
    "rays",
    "screen",
    "sweep",
    "viewing",
]
