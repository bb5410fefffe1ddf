import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from gazerig.geometry import reflection_point, refraction_point, unit
from gazerig.geometry.fitting import fit_person
from gazerig.geometry.pccr import EyeFeatures, EyeModel, Regression
from gazerig.geometry.rotations import direction_from_angles
from gazerig.geometry.vectors import angle_between_deg, at_unit_depth
from strategies import positions

LIGHTS = np.array([[-200.0, 0, 0], [200, 20, 0]])
CAMERA = np.zeros(3)


def features(centre, axis, lights, depth=4.2, radius=7.8):
    """From the forward optics, which the eye model must undo."""
    pupil = refraction_point(CAMERA, centre + depth * axis, centre, radius)
    return EyeFeatures(unit(pupil), unit(reflection_point(CAMERA, lights, centre[:, None], radius)))


@given(positions, st.floats(-25, 25), st.floats(-25, 25), st.sampled_from([1, 2, 3]))
def test_the_eye_model_inverts_reflection_and_refraction(centre, yaw, pitch, count):
    centre, axis = centre[None], direction_from_angles([yaw], [pitch])
    lights = np.array([*LIGHTS, [0, -150, 10]])[:count]
    seen = features(centre, axis, lights)
    if count == 1:
        seen = seen._replace(cornea_distance_mm=np.linalg.norm(centre, axis=-1))
    ray = EyeModel(lights, np.array([0, 0, 4.2, 7.8])).rays(seen)
    exact = count > 1  # one light places its glint a little short of the stated distance
    assert_allclose(ray.direction, axis, atol=1e-6 if exact else 1e-3)
    assert_allclose(ray.origin_mm, centre + 4.2 * axis, atol=1e-3 if exact else 0.3)


def test_calibration_finds_kappa_and_pupil_depth_despite_lost_frames():
    rng = np.random.default_rng(0)
    centre = rng.uniform((-50, -50, 550), (50, 50, 750), (90, 3))
    seen = features(centre, direction_from_angles(*rng.uniform(-20, 20, (2, 90))), LIGHTS, 4.6)
    true = EyeModel(LIGHTS, np.array([-6.5, 2.5, 4.6, 7.8]))
    targets = true.rays(seen).at(np.full(90, 650))
    seen.glints[::7, 0] = np.nan
    average = EyeModel(LIGHTS, np.array([-5, 1.5, 4.2, 7.8]))
    fitted = average.calibrated(seen, targets, np.array([1.5, 1.2, 0.3, 0]))
    assert_allclose(fitted.parameters, true.parameters, atol=0.03)
    assert np.isnan(fitted.rays(seen).direction[::7]).all()


def test_a_fit_ignores_wrong_targets_and_keeps_the_mean_where_frames_say_nothing():
    rng = np.random.default_rng(0)
    seen = rng.normal((2, 0, 0), 0.5, (200, 45, 3))
    seen[:, :5] += (12, 0, 0)
    mean = np.tile([0.0, 7.0], (200, 1))
    fitted = fit_person(lambda p: seen - p[:, None, :1] * (1, 0, 0), mean, np.eye(2) * 4)
    assert abs(fitted[:, 0].mean() - 2) < 0.03  # least squares would give 3.3
    assert_allclose(fitted[:, 1], 7)


def test_a_regression_is_exact_on_its_own_family_and_nan_if_underdetermined():
    vectors = np.random.default_rng(0).normal(0, 10, (2, 9, 2))
    points = vectors @ [[30, 2], [-1, 25]] + (5, 9)
    vectors[1, 2:] = np.nan
    predicted = Regression.fit(vectors, points).predict(vectors)
    assert_allclose(predicted[0], points[0])
    assert np.isnan(predicted[1]).all()


@pytest.mark.parametrize(("degree", "best_deg", "worst_deg"), [(1, 0.36, 0.89), (2, 0.09, 0.26)])
def test_regression_on_real_eyelink_calibrations(outside_data, degree, best_deg, worst_deg):
    table = pd.read_csv(outside_data / "pccr/points.csv").query("model == 'HV9'")
    residuals_deg = []
    for _, rows in table.groupby(["file", "eye"]):
        # EyeLink's HREF plane lies 15,000 units from the eye.
        vectors, targets = rows.filter(like="pcr").to_numpy(), rows.filter(like="href").to_numpy()
        fitted = Regression.fit(vectors, targets, degree).predict(vectors)
        residuals_deg.append(
            angle_between_deg(
                at_unit_depth(fitted / 15_000), at_unit_depth(targets / 15_000)
            ).mean()
        )
    assert_allclose([min(residuals_deg), max(residuals_deg)], [best_deg, worst_deg], atol=0.02)
