"""Answering a study's questions in words, from its numbers."""

import math
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, replace

from gazerig.common.words import counted
from gazerig.studies.analysis.comparisons import HIGHER, LOSES_MORE, LOWER, UNSHOWN, Comparison
from gazerig.studies.analysis.decisions import UNDECIDED, Settling, decide, settling
from gazerig.studies.analysis.results import Results
from gazerig.studies.metrics import MAIN_TEST_SET, label, quantity, suffix, with_unit
from gazerig.studies.plan.arms import pairs
from gazerig.studies.plan.run import Run
from gazerig.studies.plan.schema import Question
from gazerig.studies.report.sheets import Reading
from gazerig.train3d.sources.datasets import Recorded

VERDICTS = {LOWER: "Yes.", HIGHER: "No, the reverse.", UNSHOWN: "No difference shown."}
VERDICTS[LOSES_MORE] = "No verdict, as the better arm loses more eyes."
ONE_SEED_ADVICE = "One seed gives no verdict of significance; run it again with --seeds 3 for one."
NO_PRICE_ADVICE = (
    "For a decision, give this question a smallest_effect in the folder's study.toml, "
    "and run gazerig report."
)


@dataclass(frozen=True)
class Answer:
    question: Question
    verdict: str
    sentence: str
    details: tuple[str, ...] = ()
    next_step: str = ""
    command: str = ""


def answers(results: Results) -> Iterator[Answer]:
    for question in results.outline.questions:
        main, *others = question.metrics
        others += [main + suffix(name) for name in results.test_sets[1:] if "@" not in main]
        for arms in pairs(results.design, question.arm, question.against):
            if not set(arms) <= results.arms.keys() and not (results.failures or results.queued):
                continue  # they were not chosen
            if (found := results.compare_if_known(*arms, main)) is None:
                yield Answer(
                    question,
                    "Not answered.",
                    f"It needs the {label(main)} of {' and '.join(arms)}.",
                )
                continue
            details = filter(None, (results.compare_if_known(*arms, metric) for metric in others))
            verdict = VERDICTS.get(found.verdict, "In one seed:")
            answer = Answer(question, verdict, sentence(found), tuple(map(sentence, details)))
            yield _decided(answer, found, results)


def _decided(answer: Answer, found: Comparison, results: Results) -> Answer:
    if (least := answer.question.smallest_effect) is None:
        return replace(answer, next_step=NO_PRICE_ADVICE) if found.verdict == UNSHOWN else answer
    price = f"It must gain {with_unit(found.metric, f'{least:g}')} to be worth it."
    answer = replace(answer, sentence=f"{answer.sentence} {price}")
    if results.has_not_learnt(found.arm) and results.has_not_learnt(found.against):
        step = "Neither arm has learnt much yet; raise train.samples."
        return replace(answer, verdict=f"{UNDECIDED.capitalize()}.", next_step=step)
    decision = decide(found, least)
    answer = replace(answer, verdict=f"{decision.capitalize()}.")
    if decision != UNDECIDED:
        return answer
    if found.verdict == LOSES_MORE:
        return replace(
            answer, next_step=f"{found.arm} loses more eyes, which no larger study mends."
        )
    runs = [results.arms[arm][0].run for arm in (found.arm, found.against)]
    if not (plan := settling(found, least, any(run.trains for run in runs))):
        step = (
            "The effect is too near that size for a larger study to settle; either choice will do."
        )
        return replace(answer, next_step=step)
    people = f"{plan.people_factor * found.spread.people:,} test people"
    grown = {counted(plan.seeds, "seed"): plan.seeds > found.seeds, people: plan.people_factor > 1}
    needs = [text for text, is_more in grown.items() if is_more]
    step = f"{' and '.join(needs)} should settle it, if the effect is as measured."
    if math.isnan(found.difference.low):
        step = f"{plan.seeds} seeds are the fewest that can settle it."
    return replace(answer, next_step=step, command=_command(results, runs[0], plan))


def _command(results: Results, run: Run, plan: Settling) -> str:
    """None can add people to a dataset."""
    words = ["gazerig", "study", str(results.folder.resolved), f"--seeds={plan.seeds}"]
    out = str(results.folder.path)
    if plan.people_factor > 1:
        if isinstance(data := run.test_data[MAIN_TEST_SET], Recorded):
            return ""
        words += [f"--set=test.samples={plan.people_factor * run.test.samples}"]
        words += [f"--set=test.people.frames_each={data.people.frames_each}"]
        out = f"{results.folder.path.resolve()}-larger"
    return shlex.join([*words, "--out", out])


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
