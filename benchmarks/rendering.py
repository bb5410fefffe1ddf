"""Rendering speed beside pyrender's, measured in turns on the same cores.

pyrender draws a bare, untextured head with one light into a 1150×300 frame, and OpenCV makes the
three warps. It gets the better of two set-ups: one process in which the OpenGL driver threads as
it likes, or one process a core.
"""

import multiprocessing
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from importlib.util import find_spec
from itertools import count
from pathlib import Path

import cv2
import numpy as np
import torch
import trimesh
from numpy.typing import ArrayLike

from gazerig.common.threads import usable_cores
from gazerig.geometry import LEFT, PAPER_CROPS, RIGHT, Camera, normalise
from gazerig.synth import Scene, render_crops, render_frames
from gazerig.synth.meshes.bake import bake_head
from gazerig.synth.meshes.export import scene_meshes
from gazerig.synth.meshes.opengl import GL_FROM_CV, open_renderer
from gazerig.synth.people.poses import draw_poses

ROUNDS = 5
ROUND_SECONDS = 1.5
SCENE = Scene.load("supplement", {"people.frames_each": 1, "people.eyes": "real"})
WEBCAM, HEADSET = (Scene.load(name, {"people.frames_each": 1}) for name in ("webcam", "headset"))
IDEAL = SCENE.changed({"people.eyes": "ideal"})


def rate(work: Callable[[], int]) -> float:
    """Samples a second. `work` returns how many it made."""
    started, done = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - started) < ROUND_SECONDS:
        done += work()
    return done / elapsed


@cache
def pyrender_baseline() -> tuple[Callable[[], int], str]:
    pyrender, renderer = open_renderer(*SCENE.rig.image_px)
    from OpenGL import GL  # only once pyrender has chosen the platform

    head = bare_head()
    (width, height), focal_px = SCENE.rig.image_px, SCENE.rig.focal_px[0]
    camera = Camera(focal_px, (width / 2, height / 2))
    world = pyrender.Scene(bg_color=(0, 0, 0))
    node = world.add(pyrender.Mesh.from_trimesh(head))
    lens = pyrender.IntrinsicsCamera(focal_px, focal_px, *camera.centre_px, znear=100, zfar=2000)
    world.add(lens, pose=GL_FROM_CV)
    world.add(pyrender.PointLight(intensity=2e6), pose=GL_FROM_CV)

    poses = draw_poses(SCENE, range(64))
    views = normalise(camera, camera.project(poses.iris_mm))
    turns = count()

    def draw() -> int:
        n = next(turns) % 64
        world.set_pose(node, rigid(poses.head.cam_from_head[n], poses.head.position_mm[n]))
        frame = np.ascontiguousarray(renderer.render(world)[0][..., 0])
        eye, face = PAPER_CROPS
        for view, size in (
            (views.eyes[n, LEFT], eye),
            (views.eyes[n, RIGHT], eye),
            (views.face[n], face),
        ):
            crop_from_cam = Camera(view.focal_px, size.centre_px).matrix @ view.view_from_cam
            crop = cv2.warpPerspective(
                frame, crop_from_cam @ np.linalg.inv(camera.matrix), size[:2]
            )
        if not crop.any():
            raise RuntimeError("pyrender drew nothing")
        return 1

    draw()
    renderer._platform.make_current()
    return draw, f"{len(head.faces):,} triangles on {GL.glGetString(GL.GL_RENDERER).decode()}"


def pyrender_rate(_: int = 0) -> float:
    return rate(pyrender_baseline()[0])


@cache
def pyrender_headset() -> Callable[[], int]:
    """The headset's frame: the same bare head, in the same eight lights, with no labels."""
    rig, poses = HEADSET.rig, draw_poses(HEADSET, range(64))
    pyrender, renderer = open_renderer(*rig.image_px)
    world, turns = pyrender.Scene(bg_color=(0, 0, 0)), count()
    node = world.add(pyrender.Mesh.from_trimesh(bare_head()))
    lens = pyrender.IntrinsicsCamera(*rig.focal_px, *rig.middle_px, znear=1, zfar=500)
    world.add(lens, pose=GL_FROM_CV)
    for light_mm in rig.lights_mm:
        world.add(pyrender.PointLight(intensity=200), pose=rigid(np.eye(3), light_mm))

    def draw() -> int:
        n = next(turns) % 64
        world.set_pose(node, rigid(poses.head.cam_from_head[n], poses.head.position_mm[n]))
        if not renderer.render(world)[0].any():
            raise RuntimeError("pyrender drew nothing")
        return 1

    draw()
    return draw


def pyrender_headset_rate(_: int = 0) -> float:
    return rate(pyrender_headset())


def bare_head() -> trimesh.Trimesh:
    head = trimesh.creation.icosphere(subdivisions=4).apply_scale((74, 125, 70))
    return head.apply_translation((0, 0, 55))


def rigid(turn: np.ndarray, place_mm: ArrayLike) -> np.ndarray:
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = turn, place_mm
    return pose


def labelled(scene: Scene, frames: int, seed: int) -> int:
    return len(render_frames(scene, range(frames), seed, masks=True).labels.person)


def on_gpu(samples: int, seed: int) -> int:
    render_crops(SCENE, range(samples), seed, device="cuda")
    torch.cuda.synchronize()
    return samples


def baked_scene(path: Path) -> Scene:
    level = {"rig.camera_pitch_deg": 0, "head.yaw_deg": [0, 0], "head.pitch_deg": [0, 0]}
    source = Scene.load("supplement", level)
    scene_meshes(source)["face"].export(path.with_suffix(".ply"))
    left_eye, right_eye = draw_poses(source, [0]).eyeball_centre_mm[0]
    bake_head(path.with_suffix(".ply"), left_eye, right_eye, up="-y").save(path)
    return SCENE.changed({"people.head_file": str(path)})


def write_dataset(frames: int, folder: Path) -> int:
    """Through the command line: start-up, masks, labels and PNG files included."""
    arguments = ["render", "nir", f"--count={frames}", f"--seed={folder.name}", f"--out={folder}"]
    subprocess.run([sys.executable, "-m", "gazerig", *arguments], check=True, capture_output=True)
    return frames


def main(folder: str) -> None:
    cores, seeds = usable_cores(), count()
    ours: dict[str, Callable[[], int]] = {
        "render_crops, 256 a call": lambda: len(render_crops(SCENE, range(256), next(seeds)).face),
        "render_crops, ideal eyes": lambda: len(render_crops(IDEAL, range(256), next(seeds)).face),
        "render_crops, 16 a call": lambda: len(render_crops(SCENE, range(16), next(seeds)).face),
        "render_crops, 1 a call": lambda: len(render_crops(SCENE, range(1), next(seeds)).face),
        "render_frames, 32 a call": lambda: len(
            render_frames(SCENE, range(32), next(seeds)).images
        ),
    }
    ours["render_crops, webcam"] = lambda: len(render_crops(WEBCAM, range(256), next(seeds)).face)
    ours["render_frames, webcam"] = lambda: labelled(WEBCAM, 16, next(seeds))
    ours["headset, labelled frames"] = lambda: labelled(HEADSET, 64, next(seeds))
    baked = baked_scene(Path(folder, "head.safetensors"))
    ours["render_crops, baked head"] = lambda: len(
        render_crops(baked, range(256), next(seeds)).face
    )
    ours["gazerig render, 500 frames"] = lambda: write_dataset(500, Path(folder, str(next(seeds))))
    if find_spec("numba_cuda") and torch.cuda.is_available():
        ours["render_crops on CUDA, 4096"] = lambda: on_gpu(4096, next(seeds))
    for work in ours.values():
        work()  # compiles
    print(f"{cores} cores; pyrender draws {pyrender_baseline()[1]}; median of {ROUNDS} rounds\n")

    rates: dict[str, list[float]] = {}
    with ProcessPoolExecutor(cores, multiprocessing.get_context("spawn")) as pool:
        list(pool.map(pyrender_rate, range(cores)))  # starts every process
        for _ in range(ROUNDS):
            measured = {
                "pyrender, one process": pyrender_rate(),
                "pyrender, one process a core": sum(pool.map(pyrender_rate, range(cores))),
                "headset, pyrender": pyrender_headset_rate(),
                "headset, pyrender a core": sum(pool.map(pyrender_headset_rate, range(cores))),
            } | {name: rate(work) for name, work in ours.items()}
            for name, value in measured.items():
                rates.setdefault(name, []).append(value)

    medians = {name: statistics.median(values) for name, values in rates.items()}
    for name, value in medians.items():
        is_headset = name.startswith("headset")
        rivals = (rival for rival in medians if rival.startswith("headset") == is_headset)
        baseline = max(medians[rival] for rival in rivals if rival not in ours)
        print(f"{name:32}{value:9,.1f} samples/s{value / baseline:8.1f}×")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(scratch)
