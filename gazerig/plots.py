"""Each figure of a report, as a function that draws a study's results on your own `Axes`.

Lines carry their labels, so `axes.legend()` names them. `results.only(arms)` picks the arms.
"""

import inspect
from collections.abc import Callable, Iterable
from functools import wraps

from gazerig.common.errors import InputError
from gazerig.common.words import listed
from gazerig.studies.analysis.parameters import ANATOMY
from gazerig.studies.analysis.results import Results
from gazerig.studies.metrics import METRICS
from gazerig.studies.report import (
    condition_figures,
    distribution_figures,
    factor_figures,
    ray_figures,
    training_figures,
)
from gazerig.studies.report import viewing as viewing_figures
from gazerig.studies.report.figures import FIGURES

type Choices = dict[str, Callable[[Results], Iterable[str]]]
CHOICES: Choices = {
    "arm": lambda results: results.arms,
    "metric": lambda results: dict.fromkeys(results.summary["metric"]),
    "test_set": lambda results: results.test_sets,
    "column": lambda results: {
        str(name): None for run in results.runs for name in run.errors.select_dtypes("number")
    },
    "measure": lambda _: ANATOMY,
    "parameter": lambda _: viewing_figures.FITTED,
    "split": lambda _: ("train", "validation"),
}
OF_EACH_EYE: Choices = {
    "metric": lambda results: [name for name in results.metrics if not METRICS[name].column]
}


def _checked[**P](
    draw: Callable[P, None], needs: str = "", choices: Choices = CHOICES
) -> Callable[P, None]:
    """`needs` says what results must have, where only some have this figure."""

    @wraps(draw)
    def checked(*arguments: P.args, **keywords: P.kwargs) -> None:
        given = inspect.signature(draw).bind(*arguments, **keywords).arguments
        if needs and not FIGURES[draw.__name__][0](given["results"]).draws:
            raise InputError(f"this figure needs {needs}", key=draw.__name__)
        for key, allowed in choices.items():
            if key in given and given[key] not in (names := list(allowed(given["results"]))):
                raise InputError(
                    f"{given[key]!r} is not one of: {listed(names, 30, '; ')}", key=key
                )
        draw(*arguments, **keywords)

    return checked


means = _checked(distribution_figures.means)
errors = _checked(distribution_figures.errors, choices=OF_EACH_EYE)
cumulative = _checked(distribution_figures.cumulative, choices=OF_EACH_EYE)
people = _checked(distribution_figures.people, "several people with several frames each")
distances = _checked(distribution_figures.distances, "true and predicted origins")
conditions = _checked(condition_figures.conditions)
screen = _checked(condition_figures.screen, "targets on a known screen")
rays = _checked(ray_figures.rays, "true and predicted origins")
sweep = _checked(factor_figures.sweep, "a factor")
grid = _checked(factor_figures.grid, "two factors")
learning = _checked(training_figures.learning, "an arm that trains")
parameters = _checked(training_figures.parameters, "personal parameters, and more test people")
fitted = _checked(viewing_figures.fitted)
viewing = _checked(viewing_figures.viewing, "calibration without targets")
