import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from gazerig.geometry import Ray, reflection_point, refraction_point, unit
from gazerig.geometry.thin_lens import ThinLens
from gazerig.geometry.vectors import reject
from strategies import positions, vectors

ORIGIN = np.zeros(3)
radii = st.floats(7, 9)
lights = vectors((-500, 500), (-500, 500), (-200, 300))
pupil_offsets = vectors((-3, 3), (-3, 3), (-5, -2))


@given(lights, lights, positions, radii)
def test_the_normal_at_a_glint_bisects_camera_and_light(camera, light, centre, radius):
    glint = reflection_point(camera, light, centre, radius)
    assert_allclose(
        glint, centre + radius * unit(unit(camera - glint) + unit(light - glint)), atol=1e-9
    )
    assert_allclose(reflection_point(light, camera, centre, radius), glint, atol=1e-9)


@given(lights, positions, radii, st.sampled_from([0, 1e-13, 1e-9, 1e-6]))
def test_a_coaxial_glint_lies_on_the_line_to_the_cornea_centre(camera, centre, radius, gap):
    glint = reflection_point(camera, camera + gap, centre, radius)
    assert_allclose(glint, centre + radius * unit(camera - centre), atol=1e-9 + gap, rtol=0)


@given(positions, radii, pupil_offsets, st.floats(1, 1.4))
def test_the_refracted_ray_passes_through_the_inner_point(centre, radius, offset, index):
    point = refraction_point(ORIGIN, centre + offset, centre, radius, index)
    normal, incoming = (point - centre) / radius, unit(point)
    tangent = (incoming - (incoming @ normal) * normal) / index
    inside = Ray(point, tangent - np.sqrt(1 - tangent @ tangent) * normal)
    assert np.linalg.norm(normal) == pytest.approx(1)
    assert inside.miss_mm(centre + offset) < 1e-9


def test_the_cornea_magnifies_the_pupil_as_paraxial_optics_says():
    radius, behind_apex, index = 7.8, 3.6, 1.336
    centre = np.array([0, 0, 1e7])
    seen = refraction_point(
        ORIGIN, centre + np.array([0.01, 0, behind_apex - radius]), centre, radius, index
    )
    assert seen[0] / 0.01 == pytest.approx(
        1 / (1 - behind_apex * (index - 1) / (index * radius)), rel=1e-4
    )


@given(
    lights,
    positions,
    radii,
    pupil_offsets,
    vectors((-0.6, 0.6), (-0.6, 0.6), (-1, -1)),
    st.floats(-1.2, 0.3),
)
def test_both_laws_hold_on_a_conic(light, centre, radius, offset, axis, q):
    axis, conic = unit(axis), {"axis": axis, "asphericity": q}

    def normal(point):
        sag = radius - (point - centre) @ axis
        radial = reject(point - centre, axis)
        assert radial @ radial + (1 + q) * sag**2 == pytest.approx(2 * radius * sag, abs=1e-7)
        return unit(radial + (radius - (1 + q) * sag) * axis)

    glint = reflection_point(ORIGIN, light, centre, radius, **conic)
    assert_allclose(normal(glint), unit(unit(light - glint) - unit(glint)), atol=1e-7)
    inner = centre + 0.7 * offset
    seen = refraction_point(ORIGIN, inner, centre, radius, 1.336, **conic)
    assert_allclose(
        *(reject(way, normal(seen)) for way in (unit(seen), 1.336 * unit(inner - seen))), atol=1e-7
    )


def test_a_flattened_cornea_shows_a_point_outside_the_sphere_of_its_apex():
    eye = [7.5, 0, 597], [0, 0, 600], 7.8
    assert np.isnan(refraction_point(ORIGIN, *eye)).all()
    assert np.isfinite(refraction_point(ORIGIN, *eye, axis=[0, 0, -1], asphericity=-0.9)).all()
    with pytest.raises(ValueError, match="needs its axis"):
        refraction_point(ORIGIN, *eye, asphericity=-0.3)


def test_a_thin_lens_brings_parallel_light_to_its_focus():
    lens = ThinLens(ORIGIN, np.array([0, 0, -1.0]), np.array(1 / 200))
    halfway_mm = np.array([4.0, 0, 100])
    assert_allclose(lens.waypoint_mm(np.array([0, 0, -1e12]), halfway_mm), (8, 0, 0), atol=1e-6)
    assert_allclose(lens.image_mm(halfway_mm), (8, 0, 200))


def test_shapes_broadcast_and_match_single_calls():
    rng = np.random.default_rng(0)
    centres = rng.normal((0, 0, 600), 40, (4, 2, 1, 3))
    sources, radius = np.array([[0, 0, 0], [200, 0, 0], [-90, 40, 5]]), rng.uniform(7, 9, (4, 2, 1))
    glints = reflection_point([0, 0, 0], sources, centres, radius)
    assert glints.shape == (4, 2, 3, 3)
    for i, eye, light in np.ndindex(4, 2, 3):
        single = reflection_point(ORIGIN, sources[light], centres[i, eye, 0], radius[i, eye, 0])
        assert_allclose(glints[i, eye, light], single, atol=1e-12, rtol=0)


def test_impossible_layouts_give_nan_and_leave_the_rest():
    centre = [0, 0, 600]
    glints = reflection_point(
        ORIGIN, [[0, 0, 900], [0, 1, 600], [np.nan, 0, 0], [9, 0, 0]], centre, 7.8
    )
    assert np.isnan(glints).any(axis=1).tolist() == [True, True, True, False]
    assert np.isnan(refraction_point(ORIGIN, [0, 0, 580], centre, 7.8, 1.336)).all()


@pytest.mark.parametrize("shape", ["sphere", "conic"])
def test_points_match_the_reference_cases(outside_data, shape):
    cases = json.loads((outside_data / f"optics/{shape}-cases.json").read_text())["cases"]
    column = {key: np.array([case[key] for case in cases]) for key in cases[0]}
    sphere = column["cornea_centre"], column["cornea_radius"]
    conic = {key: column[key] for key in ("axis", "asphericity") if shape == "conic"}
    glints = reflection_point(column["camera"], column["light"], *sphere, **conic)
    seen = refraction_point(
        column["camera"], column["inner_point"], *sphere, column["n_inside"], **conic
    )
    assert_allclose(glints, column["glint"], atol=1e-6, rtol=0)
    assert_allclose(seen, column["refraction_point"], atol=1e-6, rtol=0)
