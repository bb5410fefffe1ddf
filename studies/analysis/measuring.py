"""From a run's table of errors to each metric, with what each person adds to it."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from gazerig.studies.breakdowns import BREAKDOWNS
from gazerig.studies.metrics import METRICS, subsets
from gazerig.studies.statistics import Measured, measure

EYE = ["test_set", "person", "sample", "eye"]


class Clusters:
    """The independent units: people, except that those who replay one observer count as one."""

    def __init__(self, tables: Sequence[pd.DataFrame]) -> None:
        self._people = pd.Index(sorted({n for t in tables for n in t["person"].cat.categories}))
        names = pd.Series(self._people, self._people, object)
        for table in (table for table in tables if "observer" in table):
            pairs = table[["person", "observer"]].drop_duplicates("person").astype(str)
            names[pairs["person"]] = "observer " + pairs["observer"].to_numpy(object)
        self._codes, distinct = pd.factorize(names)
        self.count = len(distinct)

    def of(self, people: pd.Series) -> np.ndarray:
        return self._codes[self._people.get_indexer(pd.Index(people))]


def kept_by_both(ours: pd.DataFrame, theirs: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each table without the eyes that the other lost, so that neither gains by its losses."""

    def without(table: pd.DataFrame, other: pd.DataFrame) -> pd.DataFrame:
        lost = pd.MultiIndex.from_frame(other.loc[other["angle_error_deg"].isna(), EYE])
        return table[~pd.MultiIndex.from_frame(table[EYE]).isin(lost)]

    return without(ours, theirs), without(theirs, ours)


def measure_all(
    table: pd.DataFrame, prefix: str, clusters: Clusters, by_person: bool, test_sets: Sequence[str]
) -> Iterator[tuple[str, Measured]]:
    """Each metric that has a column with this prefix, on each test set and each part of one."""
    table = table.assign(
        cluster=clusters.of(table["person"]),
        who=pd.factorize(table["person"])[0],
    )
    columns = {name: prefix + (metric.column or name) for name, metric in METRICS.items()}
    columns = {name: column for name, column in columns.items() if column in table}
    needed = {*columns.values(), "cluster", "who", "target_depth_mm", "group"}
    needed |= {breakdown.column for breakdown in BREAKDOWNS}
    narrow = table[[column for column in table if column in needed]]
    for test_set, whole in narrow.groupby(table["test_set"], sort=False, observed=True):
        for ending, rows in subsets(str(test_set), whole, test_sets):
            codes, people = (
                rows["cluster"].to_numpy(),
                rows["who"].to_numpy() if by_person else None,
            )
            for name, column in columns.items():
                metric = METRICS[name]
                values, statistic = metric.each(rows[column].to_numpy(float)), metric.statistic
                yield name + ending, measure(values, codes, clusters.count, statistic, people)
