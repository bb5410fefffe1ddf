"""One sample of a scene as triangle meshes, and as a GLB file."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.path import Path as Polygon
from scipy.spatial import Delaunay

from gazerig.common.folders import check_replaceable, write_whole
from gazerig.geometry.vectors import FloatArray, unit
from gazerig.synth.kernel.compiler import on_arrays
from gazerig.synth.kernel.lids import LID_THICKNESS
from gazerig.synth.kernel.optics import excess
from gazerig.synth.kernel.records import CorneaShape, Vec
from gazerig.synth.labels import lid_outline_head_mm, limbus_mm, pupil_outline_mm, spokes
from gazerig.synth.meshes.opengl import GL_FROM_CV, import_trimesh
from gazerig.synth.people.anatomy import cornea_height_mm
from gazerig.synth.people.poses import draw_poses
from gazerig.synth.recordings import SIDES
from gazerig.synth.scene import Scene
from gazerig.synth.scene.placement import screen_corners_mm
from gazerig.synth.stage import Stage

STAMP = "gazerig mesh"
SEGMENTS = 96
FACE_RINGS = 110
SOCKET_RADIUS_MM = 16
COLOURS = {
    "face": (205, 175, 160, 255),
    "lids": (200, 135, 130, 255),
    "sclera": (240, 238, 232, 255),
    "cornea": (255, 255, 255, 50),
    "iris": (95, 120, 135, 255),
    "pupil": (10, 10, 10, 255),
    "camera": (50, 50, 50, 255),
    "light": (230, 159, 0, 255),
    "target": (213, 94, 0, 255),
    "ray": (0, 114, 178, 255),
    "screen": (150, 160, 170, 255),
}


def scene_meshes(scene: Scene, index: int = 0, seed: int = 0) -> dict[str, Any]:
    """trimesh meshes by name, in camera coordinates and millimetres."""
    stage = Stage(scene, draw_poses(scene, [index], seed))
    outlines_mm = lid_outline_head_mm(stage, SEGMENTS)[0]
    in_head = {"face": _face(stage, outlines_mm)}
    for eye, side in enumerate(SIDES):
        centre_mm = stage.poses.anatomy.eyeball_centre_head_mm[0, eye]
        parts = {"lids": _lid_wall(outlines_mm[eye], centre_mm)} | _eyeball(stage, eye)
        in_head |= {f"{side}_{name}": mesh for name, mesh in parts.items()}
    for mesh in in_head.values():
        mesh.vertices = stage.poses.head.to_camera(mesh.vertices[None])[0]
    return in_head | _rig(stage)


def export_glb(scene: Scene, path: str | Path, index: int = 0, seed: int = 0) -> None:
    """In glTF's own convention: metres, y up, and the camera at the origin looking along -z."""
    check_replaceable(Path(path), ".glb", STAMP)
    trimesh = import_trimesh()
    world = trimesh.Scene()
    for name, mesh in scene_meshes(scene, index, seed).items():
        colour = next(colour for kind, colour in COLOURS.items() if kind in name)
        material = trimesh.visual.material.PBRMaterial(
            baseColorFactor=colour,
            metallicFactor=0.0,
            doubleSided=True,
            alphaMode="BLEND" if colour[3] < 255 else "OPAQUE",
        )
        mesh.visual = trimesh.visual.TextureVisuals(material=material)
        world.add_geometry(mesh.apply_transform(GL_FROM_CV).apply_scale(1e-3), name, name)
    content = world.export(file_type="glb", include_normals=True, tree_postprocessor=_stamp)
    write_whole(Path(path), content)


def _stamp(tree: dict[str, Any]) -> None:
    tree["asset"]["generator"] = STAMP


def _mesh(vertices: FloatArray, faces: np.ndarray) -> Any:
    return import_trimesh().Trimesh(vertices, faces, process=False)


def _face(stage: Stage, outlines_mm: FloatArray) -> Any:
    """The front, with the two openings cut out, and the bare back of the ellipsoid."""
    axes_mm, centre_mm = (np.array([np.ravel(v)[0] for v in vector]) for vector in stage.shape[:2])
    # Rings that are evenly spaced over the surface, and so crowd toward the rim.
    polar = np.linspace(0, np.pi / 2, FACE_RINGS)
    angles = [
        np.linspace(0, 2 * np.pi, 1 + int(5 * FACE_RINGS * np.sin(p)), endpoint=False)
        for p in polar
    ]
    disc = np.concatenate(
        [
            np.sin(p) * np.column_stack([np.cos(a), np.sin(a)])
            for p, a in zip(polar, angles, strict=True)
        ]
    )
    grid_mm = centre_mm[:2] + axes_mm[:2] * disc

    def is_open(points_mm: FloatArray) -> np.ndarray:
        return np.any([Polygon(o[:, :2]).contains_points(points_mm) for o in outlines_mm], axis=0)

    flat_mm = np.concatenate([grid_mm[~is_open(grid_mm)], *outlines_mm[..., :2]])
    faces = Delaunay(flat_mm).simplices
    faces = faces[~is_open(flat_mm[faces].mean(axis=1)), ::-1]
    front = _mesh(stage.on_skin(*flat_mm.T[:, None])[0], faces)
    behind_mm = centre_mm[2] + axes_mm[2] * np.sqrt(np.maximum(1 - (disc**2).sum(axis=1), 0))
    return front + _mesh(np.column_stack([grid_mm, behind_mm]), Delaunay(grid_mm).simplices)


def _lid_wall(outline_mm: FloatArray, eyeball_centre_mm: FloatArray) -> Any:
    """The lids' thickness, and behind it a socket that closes the corners of the eye."""
    inner_mm = outline_mm + np.array([0, 0, LID_THICKNESS])
    rim_mm = eyeball_centre_mm + SOCKET_RADIUS_MM * unit(
        (outline_mm - eyeball_centre_mm) * (1, 1, 0)
    )
    return _loft(np.stack(np.broadcast_arrays(outline_mm, inner_mm, rim_mm, eyeball_centre_mm)))


def _eyeball(stage: Stage, eye: int) -> dict[str, Any]:
    poses, anatomy, (cosine, sine) = stage.poses, stage.poses.anatomy, spokes(SEGMENTS)
    iris_mm, offset_mm = anatomy.iris_radius_mm[0, eye], anatomy.cornea_offset_mm[0, eye]
    limbus = poses.head.to_head(limbus_mm(poses, SEGMENTS))[0, eye]
    rim = poses.head.to_head(pupil_outline_mm(poses, SEGMENTS))[0, eye]

    def rings(radii_mm: FloatArray, heights_mm: FloatArray) -> FloatArray:
        points_mm = np.broadcast_arrays(radii_mm * cosine, radii_mm * sine, -heights_mm)
        in_head_mm = np.stack(points_mm, axis=-1) @ poses.head_from_eye[0, eye].T
        return in_head_mm + anatomy.eyeball_centre_head_mm[0, eye]

    def angles(radius_mm: float, pole: float) -> FloatArray:
        """From the axis, between the iris's widest and one pole."""
        return np.sort(np.linspace(np.arcsin(iris_mm / radius_mm), pole, SEGMENTS // 2))[:, None]

    ball_mm = anatomy.eyeball_radius_mm[0, eye]
    polar = angles(ball_mm, np.pi)
    sclera = rings(ball_mm * np.sin(polar), ball_mm * np.cos(polar))
    shape = CorneaShape(*(field[0, eye] for field in anatomy.cornea))
    radii_mm = shape.radius * np.sin(angles(shape.radius, 0))
    across, down, _ = on_arrays(excess)(shape, Vec(cosine, sine, 0))
    heights_mm = cornea_height_mm(shape, radii_mm**2 * (1 + cosine * across + sine * down))
    iris_root = rings(np.array(iris_mm + 0.3), offset_mm + anatomy.pupil_depth_mm[0, eye])
    return {
        # Above and below, the sclera reaches in past the cornea's rim.
        "sclera": _loft(np.concatenate([limbus[None], sclera])),
        "cornea": _loft(rings(radii_mm, offset_mm + heights_mm)),
        "iris": _loft(np.stack([rim, iris_root])),
        "pupil": _loft(np.stack(np.broadcast_arrays(rim.mean(axis=0), rim))),
    }


def _loft(rings_mm: FloatArray) -> Any:
    """Join (rings, points, 3) closed rings, each to the next."""
    index = np.arange(rings_mm[..., 0].size).reshape(rings_mm.shape[:2])
    beside = np.roll(index, -1, axis=1)
    quads = np.stack([index[:-1], beside[:-1], beside[1:], index[1:]], axis=-1).reshape(-1, 4)
    return _mesh(rings_mm.reshape(-1, 3), np.concatenate([quads[:, :3], quads[:, [0, 2, 3]]]))


def _rig(stage: Stage) -> dict[str, Any]:
    create, poses, scene = import_trimesh().creation, stage.poses, stage.scene
    meshes = {"camera": create.box((30, 20, 30)).apply_translation((0, 0, -15))}
    for number, light_mm in enumerate(stage.lights_mm):
        meshes[f"light{number}"] = create.icosphere(2, 4).apply_translation(light_mm)
    for eye, side in enumerate(SIDES):
        ends_mm = poses.true_ray.origin_mm[0, eye], poses.fixation_mm[0, eye]
        meshes[f"{side}_target"] = create.icosphere(2, 4).apply_translation(poses.target_mm[0, eye])
        meshes[f"{side}_ray"] = create.cylinder(0.3, segment=ends_mm, sections=8)
    if scene.targets.use_screen:
        corners_mm = screen_corners_mm(
            scene.screen.in_camera(scene.rig), poses.target_depth_mm[0, 0]
        )
        meshes["screen"] = _mesh(corners_mm, np.array([[0, 1, 2], [0, 2, 3]]))
    return meshes
