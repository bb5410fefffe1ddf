import sys

import numpy as np
import pytest
from scipy import ndimage

from commands import gazerig
from gazerig.synth import InputError, Part, Scene, render_frames
from gazerig.synth.labels import limbus_mm, pupil_outline_mm
from gazerig.synth.meshes import opengl
from gazerig.synth.meshes.bake import bake_head
from gazerig.synth.meshes.export import export_glb, scene_meshes
from gazerig.synth.people.poses import draw_poses

trimesh = pytest.importorskip("trimesh", reason="the gl extra is not installed")

FACING = {
    "rig.camera_pitch_deg": 0,
    "head.pitch_deg": [0, 0],
    "head.yaw_deg": [0, 0],
    "rig.image_px": [1150, 500],
}


@pytest.fixture(scope="module")
def gl():
    try:
        opengl.open_renderer(8, 8)[1].delete()
    except InputError as error:
        pytest.skip(str(error))


def depths_mm(scene, index, meshes):
    """The ray caster's mask and camera z, and pyrender's z for the meshes."""
    frames = render_frames(scene, [index], masks=True, distance=True)
    camera, (width, height) = frames.cameras[0], scene.rig.image_px
    rays = camera.unproject(np.stack(np.meshgrid(range(width), range(height)), axis=-1))
    drawn_mm = opengl.depth_image(meshes, camera, (width, height), (400, 1000))
    return frames.masks[0], frames.distance_mm[0] * rays[..., 2], drawn_mm


def interior(region):
    return ndimage.binary_erosion(region, iterations=2)


@pytest.mark.parametrize("yaw_deg", [0, 20, -42])
def test_pyrender_draws_the_exported_mesh_as_the_ray_caster_does(gl, scene, tmp_path, yaw_deg):
    posed = scene(
        {"head.yaw_deg": [yaw_deg] * 2, "head.pitch_deg": [-5, 5], "targets.yaw_deg": [-5, 5]}
    )
    export_glb(posed, tmp_path / "scene.glb", index=3)
    loaded = trimesh.load_scene(tmp_path / "scene.glb").geometry
    assert {"camera", "light0", "left_cornea", "right_ray"} <= set(loaded)
    head = [
        mesh.apply_transform(opengl.GL_FROM_CV).apply_scale(1000)
        for name, mesh in loaded.items()
        if name.endswith(("face", "lids", "sclera", "cornea"))
    ]
    mask, cast_mm, drawn_mm = depths_mm(posed, 3, head)

    outline_differs = (mask != Part.BACKGROUND) != np.isfinite(drawn_mm)
    # Within 2 px, or 1 mm where the far cheek is the outline.
    assert outline_differs.sum(axis=1).max() <= (2 if abs(yaw_deg) <= 20 else 7)
    assert outline_differs.mean() < 0.003
    for part, most_mm in ((mask == Part.SKIN, 0.5), (mask > Part.SKIN, 0.2)):
        gap_mm = np.abs(cast_mm - drawn_mm)[interior(part)]
        assert np.nanmedian(gap_mm) < 0.06
        assert np.nanquantile(gap_mm, 0.95) < most_mm


def test_a_real_eyes_meshes_lie_on_its_cornea_and_end_at_its_labelled_outlines(scene):
    real = scene({"people.eyes": "real", "people.cornea_astigmatism_d.mean": 4})
    meshes, poses = scene_meshes(real), draw_poses(real, [0])
    assert np.abs(poses.cornea.level_mm2(meshes["left_cornea"].vertices)[0, 0]).max() < 1e-6
    for name, outline in (
        ("sclera", limbus_mm),
        ("iris", pupil_outline_mm),
        ("pupil", pupil_outline_mm),
    ):
        gaps_mm, _ = meshes[f"left_{name}"].kdtree.query(outline(poses)[0, 0])
        assert gaps_mm.max() < 1e-6


def test_a_baked_head_keeps_its_shape_whatever_its_units_and_axes(gl, scene, tmp_path):
    original = scene(FACING)
    face = scene_meshes(original, index=1)["face"]
    eyes_mm = draw_poses(original, [1]).eyeball_centre_mm[0]

    z_up_metres = np.array([[1, 0, 0, 0], [0, 0, 1, 0], [0, -1, 0, 0], [0, 0, 0, 1000]]) / 1000
    face.copy().apply_transform(z_up_metres).export(tmp_path / "head.ply")
    left, right = trimesh.transform_points(eyes_mm, z_up_metres).astype(str)
    arguments = [
        "bake",
        str(tmp_path / "head.ply"),
        "--up",
        "z",
        "--out",
        str(tmp_path / "head.safetensors"),
    ]
    swapped = gazerig(*arguments, "--left-eye", *right, "--right-eye", *left)
    assert "no skin just in front" in swapped.output
    assert gazerig(*arguments, "--left-eye", *left, "--right-eye", *right).exit_code == 0

    (tmp_path / "scene.toml").write_text(
        'people.head_file = "head.safetensors"\nrig.follow_eyes = true'
    )
    mask, cast_mm, drawn_mm = depths_mm(Scene.load(tmp_path / "scene.toml", FACING), 0, [face])
    assert np.nanmedian(np.abs(cast_mm - drawn_mm)[mask == Part.SKIN]) < 0.3
    assert ndimage.label(mask >= Part.IRIS)[1] == 2


def test_a_scanned_head_bakes_to_its_own_surface(gl, scene, outside_data, tmp_path):
    path = outside_data / "head/generic_neutral_mesh.obj"
    head = bake_head(path, (3.19, 3.62, 8.43), (-3.19, 3.62, 8.43))
    assert head.interocular_mm == pytest.approx(63.8)
    head.save(tmp_path / "head.safetensors")

    scan = trimesh.load_mesh(path, skip_materials=True)
    scan.vertices = (scan.vertices - (0, 3.62, 8.43)) * (10, -10, -10) + (0, 0, 650)
    baked = scene(FACING | {"people.head_file": str(tmp_path / "head.safetensors")})
    mask, cast_mm, drawn_mm = depths_mm(baked, 0, [scan])
    assert np.nanmedian(np.abs(cast_mm - drawn_mm)[mask == Part.SKIN]) < 0.5
    assert (mask == Part.PUPIL).sum() > 400


def test_without_opengl_baking_says_what_to_install(monkeypatch):
    class NoDriver:
        def __getattr__(self, name):
            raise ImportError("Unable to load EGL library")

    monkeypatch.setitem(sys.modules, "pyrender", NoDriver())
    with pytest.raises(InputError, match="apt-get install libegl1"):
        opengl.open_renderer(8, 8)


def test_a_head_file_that_is_not_one_is_named(scene, tmp_path):
    (tmp_path / "head.obj").write_text("v 0 0 0")
    with pytest.raises(InputError, match=r"people\.head_file: .*gazerig bake"):
        render_frames(scene({"people.head_file": str(tmp_path / "head.obj")}), [0])
