import json
import struct

import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.io import savemat

from gazerig.studies.plan.study import Study
from gazerig.synth import InputError, Scene
from gazerig.synth.recordings import Recordings
from gazerig.synth.scene.camera_file import read_camera

MATRIX = [[1800.5, 0, 650.25], [0, 1790.0, 350.5], [0, 0, 1]]
NUMBERS, DISTORTION = [1800.5, 1790, 650.25, 350.5], [-0.1, 0.2, 0.001, -0.002, 0.05]
FLAT = np.ravel(MATRIX).tolist()
PLAIN = f"camera_matrix: {MATRIX}\n"
SINGLES = dict(
    zip(["fx", "fy", "cx", "cy", "k1", "k2", "p1", "p2", "k3"], NUMBERS + DISTORTION, strict=True)
)
OPENCV = f"%YAML:1.0\n---\nK: !!opencv-matrix\n  rows: 3\n  cols: 3\n  dt: d\n  data: {FLAT}\n"
TEXTS = {
    "kc.yml": f"{PLAIN}kc: {DISTORTION}",
    "text.yml": f"{PLAIN}dist: {' '.join(map(str, DISTORTION))}",
    "numbered.yaml": "%YAML:1.0\n" + "".join(f"Camera1.{k}: {v}\n" for k, v in SINGLES.items()),
    "prefixed.json": json.dumps({f"cam0_{key}": value for key, value in SINGLES.items()}),
    "listed.json": json.dumps({"cameras": [{"K": MATRIX, "D": DISTORTION}]}),
    "both.json": json.dumps({"K": MATRIX, "D": DISTORTION} | SINGLES),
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
        (PLAIN + "radial: [0.1, 0.2]", "radial may be the lens's distortion"),
        (PLAIN + f"Dis_ortion: {DISTORTION}", "Dis_ortion may be"),
        (PLAIN + f"Verzeichnung: {DISTORTION}", "Verzeichnung may be"),
        (PLAIN + "disortion: {a: -0.2, b: 0.3}", r"disortion\.a may be"),
        (PLAIN + "distortion: lens.npy", "distortion may be"),
        (PLAIN + "distortion_coefficients:", "distortion_coefficients may be"),
        (PLAIN + "k1: -0.2\ntangential: [0.01, 0.02]", "tangential may be"),
        (PLAIN + "D: [-0,21, 0,34, 0,0012, -0,0007]", "decimal commas"),
        (PLAIN + "D: [-0,21, 0,34, 0]", "decimal commas"),
        (PLAIN + "k1: -0,21", "decimal commas"),
        (PLAIN + "lens: {k1: -0,21, k2: 0.3}", "decimal commas"),
        ("K: [1012,5, 0, 633,25, 0, 1009,75, 371,5, 0, 0, 1]", "decimal commas"),
        (OPENCV + "k1: -0,21\n", "line 8: .* decimal commas"),
        (OPENCV.replace("  rows", "\trows"), "line 4: .* no tabs"),
        ("\n\n%YAML:1.0\nlens:\n\tfx: 900", "line 5: .* no tabs"),
        (PLAIN + PLAIN, "the key camera_matrix twice"),
        (OPENCV + "k1: 0.1\nk1: 0.2\n", "the key k1 twice"),
        (PLAIN + f"D: {DISTORTION}\ndist: [0.3, 0, 0, 0, 0]", "D and dist disagree"),
        (PLAIN + "fx: 900\nfy: 900\ncx: 650\ncy: 350", "camera_matrix and fx disagree"),
        (PLAIN + f"distortion_model: none\nD: {DISTORTION}", "none, but D is not zero"),
        (PLAIN + "image_size: [720, 1280]", "put the width first"),
        (f"rig: {{a: {{K: {MATRIX}}}, b: {{K: {MATRIX}}}}}", r"yml#a or camera\.yml#b"),
        ("rms: 0.2", "holds no camera"),
        ("", "holds no camera"),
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
    run = Study.load(tmp_path / "study.toml").runs[0]
    assert run.data.rig == run.test_data["main"].rig
    assert (run.data.rig.image_px, run.data.rig.focal_px) == ((1280, 720), (1800.5, 1790))
    assert "camera_file" not in run.data.rig.table()


@pytest.mark.parametrize(
    ("text", "size_px"),
    [
        ("board: {width: 9, height: 6}", None),
        ("width: 11\nheight: 8", None),
        ("screen: {resolution: [1920, 1080]}", None),
        ("board: {width: 1189, height: 841}\nimage: {width: 1280, height: 720}", (1280, 720)),
        ("Camera.width: 1280\nCamera.height: 720", (1280, 720)),
        ("distortion_model: none\ndistortion_coeffs: []\nresolution: [1280, 720]", (1280, 720)),
        ("rvec: [0.1, 0.2, 0.3]\nper_view_errors: [0.2, 0.3, 0.2, 0.1]\nboard: [9, 6]", None),
    ],
)
def test_other_keys_are_not_taken_for_the_size_or_the_distortion(text, size_px, tmp_path):
    (tmp_path / "camera.yml").write_text(PLAIN + text)
    camera = read_camera(tmp_path / "camera.yml")
    assert (camera.size_px, camera.distortion.size) == (size_px, 0)


def test_decimal_commas_in_xml_are_named(tmp_path):
    (tmp_path / "camera.xml").write_text(
        '<?xml version="1.0"?>\n<opencv_storage>\n<D>-0,2 0,3 0, 0, 0,</D></opencv_storage>'
    )
    with pytest.raises(InputError, match=r"line 3: .* decimal commas"):
        read_camera(tmp_path / "camera.xml")


def bouguet(side="", shift=0):
    matrix = np.add(MATRIX, [[0, 0, shift], [0, 0, 0], [0, 0, 0]])
    own = {"fc": NUMBERS[:2], "cc": matrix[:2, 2], "kc": DISTORTION, "alpha_c": 0, "KK": matrix}
    own |= {"inv_KK": np.linalg.inv(matrix)}
    errors = {f"{key}{side}_error": np.full_like(own[key], 0.1) for key in ("fc", "cc", "kc")}
    flags = {"est_dist": [1, 1, 1, 1, 0], "est_fc": [1, 1], "nx": 1280, "ny": 720, "dX": 30}
    return {key + side: value for key, value in own.items()} | errors | flags


def test_bouguets_toolbox(tmp_path):
    path = tmp_path / "Calib_Results.mat"
    for keys in (bouguet(), {k: v for k, v in bouguet().items() if k != "KK"}):
        savemat(path, keys, oned_as="column")
        assert_allclose(np.concatenate(read_camera(path)), [*NUMBERS, *DISTORTION, 1280, 720])
    savemat(path, bouguet("_left") | bouguet("_right", 10))
    assert read_camera(f"{path}#right").intrinsics_px[2] == 660.25
    with pytest.raises(InputError, match=r"#left or Calib_Results\.mat#right"):
        read_camera(path)


def write_matlab_object(path):
    """A MAT 5 file with one variable of the opaque class, 17."""

    def element(kind, content):
        return struct.pack("<II", kind, len(content)) + content + bytes(-len(content) % 8)

    def flags(array_class):
        return element(6, struct.pack("<II", array_class, 0))

    reference = flags(13) + element(5, struct.pack("<ii", 6, 1)) + element(1, b"")
    reference += element(6, struct.pack("<6I", 0xDD000000, 2, 1, 1, 1, 1))
    names = b"".join(element(1, name) for name in (b"cameraParams", b"MCOS", b"cameraParameters"))
    header = b"MATLAB 5.0 MAT-file".ljust(124) + b"\0\1IM"
    path.write_bytes(header + element(14, flags(17) + names + element(14, reference)))


def test_a_camera_file_of_any_name_in_a_dataset_is_read_or_refused(tmp_path):
    def distortion():
        return Recordings.open(tmp_path).cameras[0].distortion[:5].tolist()

    (tmp_path / "labels.csv").write_text("image,fx_px,fy_px,cx_px,cy_px\na.png,1800,1790,650,350")
    (tmp_path / "calibration.json").write_text('{"parameters": [[0.1, 0.2, 0.3]], "d": [1, 2]}')
    (tmp_path / "notes.yml").write_text("a: [")
    savemat(tmp_path / "trials.mat", {"times": np.arange(5.0)})
    assert distortion() == [0] * 5

    for name in ("cameraParams.mat", "webcam2.mat", "lens.mat"):
        write_matlab_object(tmp_path / name)
        with pytest.raises(InputError, match=f"{name}: .*cameraIntrinsicsToOpenCV"):
            distortion()
        (tmp_path / name).unlink()
    (tmp_path / "lens.yml").write_text(OPENCV.replace("  rows", "\trows"))
    with pytest.raises(InputError, match=r"lens\.yml, line 4"):
        distortion()
    (tmp_path / "lens.yml").write_text(TEXTS["kc.yml"])
    assert distortion() == DISTORTION
    savemat(tmp_path / "Calib_Results.mat", bouguet())
    with pytest.raises(InputError, match=r"both Calib_Results\.mat and lens\.yml"):
        distortion()
    (tmp_path / "camera.yml").write_text(PLAIN + "D: [0.5, 0, 0, 0, 0]")
    assert distortion()[0] == 0.5
