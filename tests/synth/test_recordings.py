"""`labels.csv` and images, as people save them."""

import cv2
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from commands import gazerig
from gazerig.common.images import image_size_px, read_image, to_grey
from gazerig.synth import InputError, Scene, render_frames
from gazerig.synth.recordings import Recordings
from gazerig.synth.recordings.frame_checks import check_targets

HEADER = "image,person,fx_px,fy_px,cx_px,cy_px,left_detection_x_px,left_detection_y_px,"
HEADER += "right_detection_x_px,right_detection_y_px,target_x_mm,target_y_mm,target_z_mm\n"
CLEAN = HEADER + "a/0.png,007,1012.5,1012.5,160,120,200.125,99,110.5,101,-150.25,20,0\n"
CLEAN += "a/1.png,NA,1012.5,1012.5,160,120,201,99.5,111,100,1200.5,-3,0\n"
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",").replace(",png", ".png")
SAVED = {
    "european": EUROPEAN,
    "excel": "\ufeffsep=;\r\n" + EUROPEAN.replace("\n", "\r\n") + ";;;;;;;;;;;;\r\n",
    "grouped": EUROPEAN.replace("1012,5", "1.012,5").replace("1200,5", "1 200,5"),
    "tabs": CLEAN.replace(",", "\t"),
    "typed": "My recordings\n\n"
    + CLEAN.replace(",", " , ").replace("\n", "\n\n").replace("-", "−"),
    "headings": HEADER.upper().replace("_PX", " (px)").replace("_", " ")
    + CLEAN.removeprefix(HEADER),
    "quoted": "\n".join(
        ",".join(f'"{c}"' for c in line.split(";")) for line in EUROPEAN.splitlines()
    ),
}


def opened(folder, text):
    (folder / "labels.csv").write_bytes(text.encode() if isinstance(text, str) else text)
    return Recordings.open(folder)


@pytest.mark.parametrize("name", SAVED)
def test_a_table_as_it_was_saved_reads_as_a_clean_one(name, tmp_path):
    table = opened(tmp_path, SAVED[name]).table.reset_index(drop=True)
    pd.testing.assert_frame_equal(table, opened(tmp_path, CLEAN).table.reset_index(drop=True))
    assert table["person"].tolist() == ["007", "NA"]
    assert table["left_detection_x_px"].tolist() == [200.125, 201]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            EUROPEAN.replace("1200,5", "1.200"),
            "line 3: target_x_mm is '1.200', which may be thousands",
        ),
        (
            CLEAN.replace("1200.5", '"1,200"'),
            "line 3: target_x_mm is '1,200', which may be thousands",
        ),
        (CLEAN.replace("99.5", "99,5"), "line 3: has 14 cells"),
        (CLEAN[:-12], "line 3: has 11 cells"),
        (CLEAN.replace("99.5", "99 px"), "line 3: left_detection_y_px is '99 px', not a number"),
        (CLEAN.replace("1200.5", "NaN"), "line 3: target_x_mm is empty or NaN"),
        (CLEAN.replace("-150.25,20", "-0.15,0.02").replace("1200.5,-3", "0.2,0.1"), "not metres"),
        (CLEAN.replace("person", "Image"), "has the column image twice"),
        (CLEAN.replace("007", "Zoë").encode("cp1252"), "save it as CSV UTF-8"),
    ],
)
def test_what_is_ambiguous_or_wrong_names_its_line(text, message, tmp_path):
    with pytest.raises(InputError, match=message):
        opened(tmp_path, text).targets_mm()


def with_notes(notes, rows=12):
    row = CLEAN.splitlines()[1]
    lines = [f"{row},{notes.get(line, '')}\n" for line in range(2, rows + 2)]
    return HEADER.replace("\n", ",notes\n") + "".join(lines)


@pytest.mark.parametrize(
    ("notes", "rows"),
    [
        ({6: '"blinked'}, 12),
        ({6: '"blinked'}, 5),
        ({6: '"blinked'}, 3000),
        ({6: '"blinked', 7: 'again"'}, 12),
        ({6: '"blinked', 9: '"again'}, 12),
    ],
)
def test_a_stray_quote_names_its_line(notes, rows, tmp_path):
    with pytest.raises(InputError, match=r"line 6: .* quote"):
        opened(tmp_path, with_notes(notes, rows))


def test_a_note_may_have_lines_commas_and_quotes(tmp_path):
    notes = {3: '"blinked,\nthen ""sneezed"",\n\ntwice"', 5: 'a 24" screen'}
    assert opened(tmp_path, with_notes(notes, 5)).table.index.tolist() == [2, 3, 7, 8, 9]


@pytest.mark.parametrize("size_px", [(1600, 900), (1024, 576), (1280, 960), (960, 720)])
@pytest.mark.parametrize("names", [[""], ["", ""], ["a.yml", "b.yml"]])
def test_frames_that_were_resized_are_refused(size_px, names, tmp_path):
    for name in names:
        (tmp_path / (name or "camera.yml")).write_text("K: [1012, 0, 633, 0, 1010, 371, 0, 0, 1]")
    text = "image,camera\n" + "".join(f"0.png,{name}\n" for name in names)
    Image.new("L", (1280, 720)).save(tmp_path / "0.png")
    assert opened(tmp_path, text).cameras[0].size_px == (1280, 720)
    Image.new("L", size_px).save(tmp_path / "0.png")
    with pytest.raises(InputError, match="were resized"):
        opened(tmp_path, text).cameras  # noqa: B018


def test_a_window_that_follows_the_eyes_may_be_far_off_centre(tmp_path):
    Image.new("L", (300, 100)).save(tmp_path / "0.png")
    rows = "".join(f"0.png,900,900,{cx},50\n" for cx in (-40, -40, 20))
    assert len(opened(tmp_path, "image,fx_px,fy_px,cx_px,cy_px\n" + rows).cameras) == 3


def test_a_camera_file_stands_in_for_the_columns_and_such_a_folder_previews(tmp_path):
    (tmp_path / "a").mkdir()
    for number in range(2):
        cv2.imwrite(str(tmp_path / f"a/{number}.png"), np.full((240, 320), 900, np.uint16))
    text = CLEAN.replace("fx_px,fy_px,cx_px,cy_px,", "").replace("1012.5,1012.5,160,120,", "")
    with pytest.raises(InputError, match="has no camera"):
        next(opened(tmp_path, text).captures())
    (tmp_path / "Camera.yaml").write_text(
        "K: [500, 0, 160, 0, 500, 120, 0, 0, 1]\nD: [-0.2, 0, 0, 0, 0]"
    )
    frame, _, camera = next(opened(tmp_path, text.replace("/", "\\")).captures())
    assert (frame, camera.focal_px[0], camera.distortion[0]) == (tmp_path / "a/0.png", 500, -0.2)
    (tmp_path / "a/1.png").unlink()
    result = gazerig("preview", tmp_path, "--out", tmp_path / "preview.png")
    assert (result.exit_code, "line 3: the image is missing" in result.output) == (0, True)
    with pytest.raises(InputError, match="fx_px is not the camera file's"):
        next(opened(tmp_path, CLEAN).captures())


def test_grey_colour_and_16_bit_images_agree(tmp_path):
    grey = np.arange(256, dtype=np.uint8).reshape(16, 16)
    kinds = [
        np.dstack([grey] * 3),
        np.dstack([grey] * 4),
        grey * np.uint16(257),
        np.uint16(grey * 4095.0 / 255 + 0.5),
    ]
    for image in [*kinds, np.dstack([kinds[2]] * 3)]:
        cv2.imwrite(str(tmp_path / "image.png"), image)
        assert (to_grey(read_image(tmp_path / "image.png")) == grey).all()


@pytest.mark.parametrize("bits", [10, 12])
@pytest.mark.parametrize("value", [5000, 0xC3A1, 0xFFFF])
@pytest.mark.parametrize(
    "where",
    [np.s_[0, 0], np.s_[:2], np.s_[-1], np.s_[:, 0], np.s_[9::41, 7::53], np.s_[30:32, 8:10]],
)
def test_a_counter_or_hot_pixels_leave_a_16_bit_frame_as_it_is(bits, value, where):
    grey = np.tile(np.arange(200, dtype=np.uint8), (100, 1))
    frame = np.uint16(grey * ((2**bits - 1) / 255) + 0.5)
    frame[where] = value if value > 5000 or bits == 10 else 15_000
    grey[where] = 255
    assert (to_grey(frame) == grey).all()


def test_glints_alone_give_the_depth_of_a_dim_frame():
    scene = Scene.load("two-lights", {"rig.exposure": 0.4, "people.frames_each": 1})
    for grey in render_frames(scene, range(8)).images:
        assert np.percentile(grey, 99.9) < 128 <= grey.max()
        assert (to_grey(grey * np.uint16(257)) == grey).all()


@pytest.mark.parametrize("orientation", [2, 3, 6])
@pytest.mark.parametrize("kind", ["JPEG", "MPO", "PNG", "WEBP", "TIFF"])
def test_an_orientation_tag_is_refused_where_there_are_coordinates(kind, orientation, tmp_path):
    path, exif = tmp_path / "photo.img", Image.Exif()
    photo = Image.fromarray(np.random.default_rng(0).integers(0, 255, (60, 90, 3), np.uint8))
    pair = {"save_all": True, "append_images": [photo]} if kind == "MPO" else {}
    exif[274] = 1
    photo.save(path, kind, exif=exif, **pair)
    assert image_size_px(path) == read_image(path).shape[1::-1] == (90, 60)
    exif[274] = orientation
    photo.save(path, kind, exif=exif, **pair)
    for read in (read_image, image_size_px):
        with pytest.raises(InputError, match=f"orientation tag.*Orientation = {orientation}"):
            read(path)
    assert (
        gazerig("fixations", "predict", "centre", path, "--out", tmp_path / "maps").exit_code == 0
    )
    assert np.load(tmp_path / "maps/photo.npy").shape == ((90, 60) if orientation > 4 else (60, 90))


def test_an_image_that_is_cut_off_or_huge_is_refused(tmp_path):
    noise = np.random.default_rng(0).integers(0, 255, (200, 200), np.uint8)
    for name in ("cut.png", "cut.jpg"):
        (tmp_path / name).write_bytes(cv2.imencode(name, noise)[1].tobytes()[:9000])
        with pytest.raises(InputError, match="corrupt"):
            read_image(tmp_path / name)
    Image.new("1", (9000, 9000)).save(tmp_path / "huge.png")
    with pytest.raises(InputError, match="64 megapixels"):
        read_image(tmp_path / "huge.png")


@pytest.mark.parametrize(
    ("scale", "shift", "message"), [(0.1, 0, "centimetres"), (3, 683, "pixels")]
)
def test_targets_in_other_units_are_refused(scale, shift, message):
    targets_mm = np.array([[-200, 20, 0], [200, 20, 0], [-200, 220, 0], [200, 220, 0]])
    check_targets(targets_mm)
    with pytest.raises(InputError, match=message):
        check_targets(scale * targets_mm + (shift, 0, 0))


def test_a_name_is_one_person_however_it_is_spelt(tmp_path):
    recordings = opened(tmp_path, CLEAN.replace("007", "ZO\u00cb").replace("NA", "zoe\u0308"))
    assert recordings.people.nunique() == 1
    assert len(recordings.of_person("Zoe\u0308")) == 2
