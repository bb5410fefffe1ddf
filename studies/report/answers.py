"""Answering a study's questions in words, from its numbers."""

from collections.abc import Iterator
from dataclasses import dataclass

from gazerig.studies.analysis.comparisons import HIGHER, LOSES_MORE, LOWER, UNSHOWN, Comparison
from gazerig.studies.analysis.results import Results
from gazerig.studies.metrics import label, quantity, suffix, with_unit
from gazerig.studies.plan.arms import pairs
from gazerig.studies.plan.schema import Question
from gazerig.studies.report.sheets import Reading

VERDICTS = {LOWER: "Yes.", HIGHER: "No, the reverse.", UNSHOWN: "No difference shown."}
VERDICTS[LOSES_MORE] = "No verdict, as the better arm loses more eyes."
ONE_SEED_ADVICE = "One seed gives no verdict of significance; run it again with --seeds 3 for one."


@dataclass(frozen=True)
class Answer:
    question: Question
    verdict: str
    sentence: str
    details: tuple[str, ...] = ()


def answers(results: Results) -> Iterator[Answer]:
    for question in results.outline.questions:
        main, *others = question.metrics
        others += [main + suffix(name) for name in results.test_sets[1:] if "@" not in main]
        for arms in pairs(results.design, question.arm, question.against):
            if (found := results.compare_if_known(*arms, main)) is None:
                yield Answer(
                    question,
                    "Not answered.",
                    f"It needs the {label(main)} of {' and '.join(arms)}.",
                )
                continue
            details = filter(None, (results.compare_if_known(*arms, metric) for metric in others))
            verdict = VERDICTS.get(found.verdict, "In one seed:")
            yield Answer(question, verdict, sentence(found), tuple(map(sentence, details)))


def sentence(found: Comparison) -> str:
    metric, difference = found.metric, Reading(found.metric, found.difference, "+")
    interval = f", 95% interval {difference.interval}" if difference.interval else ""
    lost = " and ".join(quantity("lost_percent", share) for share in found.lost_percent)
    kept = (
        f" That is over the eyes that both kept: they lost {lost}."
        if any(found.lost_percent)
        else ""
    )
    return (
        f"The {label(metric)} is {quantity(metric, found.ours)} for {found.arm} against "
        f"{quantity(metric, found.theirs)} for {found.against} "
        f"({change(abs(found.ours), abs(found.theirs))}; "
        f"difference {with_unit(metric, difference.value)}{interval}).{kept}"
    )


def change(ours: float, theirs: float) -> str:
    low, high = sorted((ours, theirs))
    way = "lower" if ours < theirs else "higher"
    if high <= 1.005 * low:
        return "the same"
    if not low > 0:
        return way
    return f"{high / low:.1f}× {way}" if high >= 2 * low else f"{abs(ours / theirs - 1):.0%} {way}"
