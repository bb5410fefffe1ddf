"""`fit_person` on linear problems, whose answers have a closed form."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from gazerig.geometry.fitting import fit_person


def fit_offset(seen_deg, mean=0.0, variance=1.0):
    """One parameter, which each frame measures directly."""

    def misses(guess):
        return (guess - np.array(seen_deg))[:, None] * [1, 0, 0]

    return fit_person(misses, np.array([mean]), np.array([[variance]])).item()


def test_small_misses_give_the_ridge_solution_for_each_person():
    rng = np.random.default_rng(0)
    slopes, mean = rng.normal(size=(4, 3, 2)), np.array([[1.0, -2], [0, 3]])
    covariance = np.array([[0.5, 0.3], [0.3, 0.25]])
    apart = 0.002 * rng.normal(size=(2, 4, 3))  # so far under 0.3° that no frame is an outlier

    def misses(guess):
        return np.einsum("fdp,np->nfd", slopes, guess - mean) - apart

    a = slopes.reshape(12, 2)
    ridge = np.linalg.solve(a.T @ a + np.linalg.inv(covariance), a.T @ apart.reshape(2, 12).T).T
    assert_allclose(fit_person(misses, mean, covariance) - mean, ridge, rtol=0.01)


@pytest.mark.parametrize("frames", [1, 9])
def test_the_prior_counts_for_as_much_as_its_variance_says(frames):
    # Equal misses are each 1/2.5 of the scale, and so weigh 1 / (1 + 0.16)².
    weight = frames / 1.16**2
    expected = (weight * 5 + 1 / 0.25) / (weight + 1 / 0.25)
    assert fit_offset([5] * frames, mean=1, variance=0.25) == pytest.approx(expected)


def test_what_no_frame_shows_follows_the_prior():
    def misses(guess):
        return np.tile([guess[0] - 3, 0, 0], (400, 1))

    covariance = np.array([[1, 0.5, 0], [0.5, 1, 0], [0, 0, 1]])
    fitted = fit_person(misses, np.array([1.0, 10, 20]), covariance)
    assert_allclose(fitted, [3, 11, 20], atol=0.01)


def test_frames_that_are_lost_or_looked_elsewhere_count_for_nothing():
    clean = [1.9, 2, 2.1] * 3
    assert fit_offset([*clean, np.nan, np.nan]) == pytest.approx(fit_offset(clean))
    assert fit_offset([*clean, 20, 25], variance=100) == pytest.approx(2, abs=0.01)
    assert fit_offset([np.nan], mean=4) == 4
