"""Answering a study's questions in words, from its numbers."""

from dataclasses import dataclass

import pandas as pd

from gazerig.studies.metrics import MAIN_TEST_SET, METRICS, quantity, suffix
from gazerig.studies.results import Results
from gazerig.studies.schema import Question

NOTABLE_RATIO = 1.05
"""Arms closer than this are called alike."""


@dataclass(frozen=True)
class Answer:
    question: Question
    verdict: str
    sentence: str
    details: tuple[str, ...] = ()


def answer(question: Question, results: Results) -> Answer:
    arms = (question.arm, question.against)
    seeds = [{result.run.seed for result in results.arms.get(arm, [])} for arm in arms]
    paired = sorted(seeds[0] & seeds[1])
    if not paired:
        return Answer(question, "Not answered.", f"It needs finished runs of {' and '.join(arms)}.")

    def values(metric: str, test_set: str = MAIN_TEST_SET) -> tuple[pd.Series, pd.Series]:
        ours, theirs = (results.by_seed(arm, metric + suffix(test_set))[paired] for arm in arms)
        return ours, theirs

    def compare(metric: str, test_set: str = MAIN_TEST_SET) -> str:
        ours, theirs = (series.mean() for series in values(metric, test_set))
        return (
            f"{METRICS[metric].label} is {quantity(metric, ours)} for {question.arm} against "
            f"{quantity(metric, theirs)} for {question.against} ({change(abs(ours), abs(theirs))})"
        )

    main, *others = question.metrics
    ours, theirs = (series.abs() for series in values(main))
    details = [f"The {compare(metric)}." for metric in others]
    details += [
        f"On the {name} test set, the {compare(main, name)}." for name in results.test_sets[1:]
    ]
    if len(paired) > 1:
        wins = f"{(ours < theirs).sum()} of {len(paired)} seeds"
        details.append(f"The {METRICS[main].label} is lower for {question.arm} in {wins}.")
    return Answer(question, verdict(ours, theirs), f"The {compare(main)}.", tuple(details))


def verdict(ours: pd.Series, theirs: pd.Series) -> str:
    """Lower is better. Both hold one value a seed."""
    if ours.mean() * NOTABLE_RATIO < theirs.mean():
        word, agreeing = "Yes", ours < theirs
    elif theirs.mean() * NOTABLE_RATIO < ours.mean():
        word, agreeing = "No, the reverse", theirs < ours
    else:
        return "No clear difference."
    if len(ours) == 1:
        return f"{word}, in the one seed run."
    return f"{word}." if agreeing.all() else "The seeds disagree."


def change(ours: float, theirs: float) -> str:
    low, high = sorted((ours, theirs))
    way = "lower" if ours < theirs else "higher"
    if high <= 1.005 * low:
        return "the same"
    if not low > 0:
        return way
    return f"{high / low:.1f}× {way}" if high >= 2 * low else f"{abs(ours / theirs - 1):.0%} {way}"
