"""How much of each eye's true anatomy its fitted parameters hold: section 6 of Lindén et al."""

import numpy as np
import pandas as pd

ANATOMY = {
    "kappa_nasal_deg": "Kappa, nasal (°)",
    "kappa_up_deg": "Kappa, upward (°)",
    "pupil_depth_mm": "Pupil depth (mm)",
    "iris_radius_mm": "Iris radius (mm)",
}
LEAST_PEOPLE = 10


def read_out(errors: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame] | None:
    """The true anatomy of each eye, and a linear map's guess at it from the parameters.

    The network's basis is arbitrary, hence the map. Each guess comes from a map fitted to the other
    people only.
    """
    if (
        "parameter0" not in errors
        or errors["person"][errors["parameter0"].notna()].nunique() < LEAST_PEOPLE
    ):
        return None
    eyes = errors.dropna(subset="parameter0").drop_duplicates(["person", "eye"])
    parameters = eyes.filter(regex=r"^parameter\d").to_numpy()
    true = eyes[list(ANATOMY)]
    terms = np.column_stack([parameters, eyes["eye"] == "left", eyes["eye"] == "right"])
    guessed = np.empty(true.shape)
    folds = pd.factorize(eyes["person"])[0] % LEAST_PEOPLE
    for held in (folds == fold for fold in np.unique(folds)):
        guessed[held] = terms[held] @ np.linalg.lstsq(terms[~held], true.to_numpy()[~held])[0]
    return true, pd.DataFrame(guessed, true.index, true.columns)


def explained(errors: pd.DataFrame) -> dict[str, float]:
    """The share of each measure's variance that the parameters explain, if it varies."""
    if (pair := read_out(errors)) is None:
        return {}
    true, guessed = pair
    shares = 1 - ((true - guessed) ** 2).mean() / true.var(ddof=0)
    return {
        explained_name(name): float(shares[name]) for name in ANATOMY if true[name].nunique() > 1
    }


def explained_name(measure: str) -> str:
    return f"{measure.rpartition('_')[0]}_explained"
