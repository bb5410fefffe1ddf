import numpy as np
import pytest
from scipy import stats
from scipy.special import ndtri

from gazerig.studies.analysis.comparisons import LOWER, ONE_SEED, UNSHOWN, compare
from gazerig.studies.report.answers import change
from gazerig.studies.statistics import estimate, mean, measure, quantile, sd

PEOPLE, FRAMES = 30, 4
PERSON = np.repeat(np.arange(PEOPLE), FRAMES)


def simulate(rng, seeds, seed_sd, person_sd, effect=0.0, statistic=mean):
    """Two arms. Each has its own luck by seed and by person, besides what they share."""
    shared = rng.normal(size=(seeds, 1)) + rng.normal(size=PEOPLE)[PERSON]
    arms = []
    for shift in (effect, 0):
        values = shared + shift + rng.normal(0, seed_sd, (seeds, 1))
        values = (
            values + rng.normal(0, person_sd, PEOPLE)[PERSON] + rng.normal(0, 0.5, shared.shape)
        )
        arms.append({s: measure(row, PERSON, PEOPLE, statistic) for s, row in enumerate(values)})
    return compare("a", "b", "angle_error_deg", *arms, trains=True)


@pytest.mark.parametrize("seeds", [3, 5])
@pytest.mark.parametrize(("seed_sd", "person_sd"), [(0.5, 0), (0.2, 0.5), (0.1, 1), (0, 1)])
def test_about_one_comparison_in_twenty_claims_an_effect_that_is_not_there(
    seeds, seed_sd, person_sd
):
    rng = np.random.default_rng(seeds)
    claimed = np.mean(
        [simulate(rng, seeds, seed_sd, person_sd).verdict != UNSHOWN for _ in range(1500)]
    )
    print(f"{seeds} seeds, SD {seed_sd} by seed and {person_sd} by person: {claimed:.1%}")
    assert 0.025 < claimed < 0.07


def test_the_same_holds_for_a_difference_of_sds():
    rng = np.random.default_rng(0)
    claimed = [simulate(rng, 3, 0.1, 0.5, statistic=sd).verdict != UNSHOWN for _ in range(1000)]
    assert 0.02 < np.mean(claimed) < 0.08


def test_a_true_effect_is_found_through_the_variation_that_the_arms_share():
    rng = np.random.default_rng(0)
    assert np.mean([simulate(rng, 3, 0.03, 0.1, -0.5).verdict == LOWER for _ in range(100)]) > 0.9


def test_one_seed_gives_the_difference_and_no_verdict():
    found = simulate(np.random.default_rng(0), 1, 0, 0, effect=-5)
    assert (found.verdict, found.difference.value) == (ONE_SEED, pytest.approx(-5, abs=0.3))


def test_over_people_alone_it_is_students_interval_however_many_frames_repeat():
    means = np.random.default_rng(0).normal(size=PEOPLE)
    expected = stats.t.interval(0.95, PEOPLE - 1, means.mean(), stats.sem(means))
    for frames in (1, 100):
        person = np.repeat(np.arange(PEOPLE), frames)
        assert estimate({0: measure(means[person], person, PEOPLE)})[1:] == pytest.approx(expected)


def by_seed(*errors):
    return {s: measure(np.array(row), np.arange(3), 3) for s, row in enumerate(errors)}


def test_an_interval_over_seeds_and_people_worked_by_hand():
    # The seeds' means are 2 and 4: a variance of 2 / 2, with 1 degree of freedom. The people lie
    # (-1, 0, 1) and (-3, 0, 3) from those: a covariance of 3, so 3 / 3, with 2 degrees.
    reach = stats.t.ppf(0.975, 1 / (0.5 / 1 + 0.5 / 2)) * np.sqrt(1 + 1)
    assert estimate(by_seed([1, 2, 3], [1, 4, 7])) == pytest.approx((3, 3 - reach, 3 + reach))


def test_by_hand_people_on_whom_the_seeds_disagree_add_nothing():
    assert estimate(by_seed([1, 2, 3], [7, 4, 1])) == pytest.approx((3, -9.706, 15.706), abs=1e-3)


def test_by_hand_a_difference_is_paired_by_person():
    ours, theirs = by_seed([11, 22, 33], [10, 20, 30]).values()
    reach = 4.3027 / np.sqrt(3)  # the differences are 1, 2 and 3
    assert estimate({0: ours.minus(theirs)}) == pytest.approx((2, 2 - reach, 2 + reach), abs=1e-3)
    assert ours.times(-2).shares == pytest.approx([22 / 3, 0, -22 / 3])


def test_an_sd_worked_by_hand():
    found = measure(np.array([1, 1, 4, np.nan]), np.arange(4), 4, sd)
    assert found.value == pytest.approx(np.sqrt(3))
    # The squares 1, 1 and 4 lie -1, -1 and 2 from their mean, and √ has a slope of 1 / (2 SD).
    expected = np.array([-1, -1, 2, np.nan]) / 3 / (2 * np.sqrt(3))
    assert found.shares == pytest.approx(expected, nan_ok=True)


def test_each_person_can_count_equally():
    person, values = np.array([0, 0, 0, 1, 1]), np.array([1, 1, 1, 5, np.nan])
    assert measure(values, person, 2).value == 2
    assert measure(values, person, 2, people=person).value == 3


def test_a_bias_is_compared_by_its_size():
    ours, theirs = ({0: measure(np.full(2, bias), np.arange(2), 2)} for bias in (1.0, -9.0))
    assert compare("a", "b", "distance_bias_mm", ours, theirs, True).difference.value == -8


def test_changes_are_worded_by_size():
    pairs = [(5, 150), (0.9, 1), (1.5, 1), (1, 1)]
    assert [change(*pair) for pair in pairs] == [
        "30.0× lower",
        "10% lower",
        "50% higher",
        "the same",
    ]


@pytest.mark.parametrize("share", [0.5, 0.95])
def test_a_quantile_is_numpys_and_weighs_people_by_hand(share):
    values, people = np.random.default_rng(0).exponential(size=40), np.arange(40) // 20
    found = measure(values, people, 2, quantile(share))
    assert found.value == pytest.approx(np.quantile(values, share))
    assert found.shares.sum() == pytest.approx(0)
    assert measure(values[:1], people[:1], 2, quantile(share)).value == values[0]
    # One person's ninety frames count as much as each of the others' five.
    people = np.repeat([0, 1, 2], [90, 5, 5])
    assert measure(1.0 * people, people, 3, quantile(0.5), people).value == 1


@pytest.mark.parametrize("share", [0.5, 0.95])
def test_a_quantiles_interval_covers_the_truth(share):
    rng, people, covered = np.random.default_rng(0), np.arange(2000) // 50, []
    for _ in range(400):
        values = rng.normal(0, 0.6, 40)[people] + rng.normal(0, 0.8, 2000)
        _, low, high = estimate({0: measure(values, people, 40, quantile(share))})
        covered.append(low < ndtri(share) < high)
    assert 0.9 < np.mean(covered) < 0.99
