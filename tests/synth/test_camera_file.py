import json

import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.io import savemat

from gazerig.studies.study import Study
from gazerig.synth import InputError, Scene
from gazerig.synth.camera_file import read_camera

MATRIX = [[1800.5, 0, 650.25], [0, 1790.0, 350.5], [0, 0, 1]]
NUMBERS, DISTORTION = [1800.5, 1790, 650.25, 350.5], [-0.1, 0.2, 0.001, -0.002, 0.05]
FLAT = np.ravel(MATRIX).tolist()
PLAIN = f"camera_matrix: {MATRIX}\n"
TEXTS = {
    "ros.yaml": f"camera_matrix: {{rows: 3, data: {FLAT}}}\ndistortion_model: plumb_bob\n"
    f"distortion_coefficients: {{data: {DISTORTION}}}\nprojection_matrix: {{data: [1, 2]}}",
    "windows.yml": f"\ufeffK: {MATRIX}\r\nD: {[[d] for d in DISTORTION]}\r\n",
    "keys.yaml": "Camera:\n  fx: 1800.5\n  fy: 1790\n  cx: 650.25\n  cy: 350.5\n"
    "  k1: -0.1\n  k2: 0.2\n  p1: 1e-3\n  p2: -0.002\n  k3: 0.05\n",
    "script.json": json.dumps({"mtx": MATRIX, "dist": [DISTORTION], "ret": 0.2}),
    "kalibr.yaml": f"cam0:\n  intrinsics: {NUMBERS}\n  camera_model: pinhole\n"
    f"  distortion_model: radtan\n  distortion_coeffs: {DISTORTION}\n",
}


@pytest.mark.parametrize("name", [*TEXTS, "cv.yml", "cv.xml", "cv.json", "Camera.mat"])
def test_each_layout_gives_the_same_camera(name, tmp_path):
    path = tmp_path / name
    if name in TEXTS:
        path.write_bytes(TEXTS[name].encode())
    elif name.endswith(".mat"):
        savemat(
            path, {"cameraMatrix": MATRIX, "distCoeffs": [DISTORTION], "rvecs": np.ones((9, 3))}
        )
    else:
        storage = cv2.FileStorage(str(path), cv2.FILE_STORAGE_WRITE)
        storage.write("Camera_Matrix", np.array(MATRIX))
        storage.write("Distortion_Coefficients", np.array([DISTORTION]))
        storage.release()
    assert_allclose(np.concatenate(read_camera(path)[:2]), NUMBERS + DISTORTION)


def test_the_files_of_real_tools(outside_data):
    for path in (outside_data / "cameras").iterdir():
        if path.name == "stereo.yml":
            with pytest.raises(InputError, match=r"stereo\.yml#1 or stereo\.yml#2"):
                read_camera(path)
            assert read_camera(f"{path}#2").intrinsics_px[2] == 640
            assert read_camera(f"{path}#2").distortion[0] == pytest.approx(-0.189)
        rig = Scene.load(
            "nir", {"rig.camera_file": f"{path}#1" if "stereo" in path.name else path}
        ).rig
        assert (*rig.focal_px, *rig.centre_px) == (1012.5, 1009.75, 633.25, 371.5)
        assert rig.distortion == pytest.approx((-0.21, 0.34, 0.0012, -0.0007, -0.18))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (PLAIN + "distortion_model: equidistant\nD: [1, 2, 3, 4]", r"equidistant \(fisheye\)"),
        (PLAIN + "fisheye_model: 1\nD: [1, 2, 3, 4, 0]", "fisheye"),
        (PLAIN + "D: [0.1, 0.2, 0.01, 0.01]", "may be the fisheye"),
        (PLAIN + "radial: [0.1, 0.2]", "like radial is not understood"),
        (f"K: {np.transpose(MATRIX).tolist()}", "should have the rows"),
        ("K: [.inf, 0, 600, 0, 1000, 400, 0, 0, 1]", "finite"),
        ("K: [1, 2", "not a readable camera file"),
    ],
)
def test_what_might_be_misread_is_refused(text, message, tmp_path):
    (tmp_path / "camera.yml").write_text(text)
    with pytest.raises(InputError, match=message):
        read_camera(tmp_path / "camera.yml")


def test_a_study_takes_the_numbers_and_then_needs_the_file_no_more(tmp_path):
    (tmp_path / "lens.yaml").write_text(
        TEXTS["ros.yaml"] + "\nimage_width: 1280\nimage_height: 720"
    )
    (tmp_path / "study.toml").write_text('origins = false\nvary.rig.camera_file = ["lens.yaml"]')
    (run,) = Study.load(tmp_path / "study.toml").runs
    assert run.data.rig == run.test_data["main"].rig
    assert (run.data.rig.image_px, run.data.rig.focal_px) == ((1280, 720), (1800.5, 1790))
    assert "camera_file" not in run.data.rig.table()
