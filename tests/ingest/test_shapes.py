import json
from fractions import Fraction

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import streamface
from streamface.ingest.shapes import Declared, Shape
from tests import footage
from tests.footage import BOTH, EILEEN, GALLERY, GRACE, both, film, named, of_kind, watch, write
from tests.servers import Web


def squeezed(images, size):
    return [cv2.resize(image, size, interpolation=cv2.INTER_AREA) for image in images]


def assert_seen_in_their_true_places(events):
    assert named(events) == BOTH
    places = {track.person: track.best.box for track in of_kind(events, "track")}
    assert [places[name][0] + places[name][2] / 2 for name in (EILEEN, GRACE)] == pytest.approx([50, 141], abs=12)
    assert [box[2] for box in places.values()] == pytest.approx([26, 26], rel=0.2)


@given(st.integers(16, 4000), st.integers(16, 4000), st.floats(0.2, 5), st.integers(0, 3), st.sampled_from([90, 270]))
def test_the_true_size_has_the_given_shape_and_keeps_every_pixel(width, height, aspect, turns, rotate):
    layout = Shape(aspect, rotate).layout(Declared(width, height, 3, turns))
    across, down = layout.size if layout else (width, height)
    assert down / across == pytest.approx(aspect, rel=0.04)
    assert min(np.subtract((across, down) if turns % 2 else (down, across), (width, height))) == 0


@pytest.mark.parametrize(
    ("shape", "picture", "expected"),
    [
        (Shape(), Declared(960, 1080), (1920, 1080)),
        (Shape(), Declared(704, 288), (704, 528)),
        (Shape(rotate=90), Declared(960, 1080), (1080, 1920)),
        (Shape(), Declared(1080, 1920), None),
        (Shape(), Declared(704, 576), None),
        (Shape(), Declared(960, 1080, pixel=1.5), (1440, 1080)),
        (Shape(), Declared(960, 1080, turns=1), (1080, 960)),
        (Shape(), Declared(960, 1080, is_still=True), None),
        (Shape(aspect=960 / 1080), Declared(960, 1080), None),
    ],
)
def test_a_shape_is_guessed_only_for_a_recorders_size_that_nothing_else_explains(shape, picture, expected):
    layout = shape.layout(picture)
    assert (layout and layout.size) == expected
    assert bool(shape.remark(picture)) == (expected in ((1920, 1080), (1080, 1920), (704, 528)))


def test_a_recorders_half_height_video_is_stretched_and_the_warning_says_how_to_undo_that(tmp_path):
    images = film(lambda t: [(EILEEN, 200 + t, 300, 30), (GRACE, 500 - t, 300, 30)], 10, size=(704, 528))
    job = ["watch", write(tmp_path / "a.mp4", squeezed(images, (704, 240))), "--watchlist", GALLERY, "--jsonl", "-"]

    def tops(done):
        return [line["best"]["box"][1] for line in map(json.loads, done.stdout.splitlines()) if "best" in line]

    done, undone = footage.run(*job, "--report", tmp_path / "a.html"), footage.run(*job, "--aspect", "704:240")
    assert "stretched to 4:3" in (tmp_path / "a.html").read_text()
    assert "stretched to 4:3; if it was not squeezed, give --aspect 704:240" in done.stderr
    assert f"Named: {EILEEN}, {GRACE}" in done.stderr
    assert min(tops(done)) > 240 > max(tops(undone), default=0)
    assert "warning" not in undone.stderr
    for command in ("enhance", "calibrate"):
        assert "stretched to 4:3" in footage.run(command, tmp_path / "a.mp4", "--out", tmp_path / command).stderr


@pytest.mark.parametrize("size", [(96, 128), (192, 64)])
def test_a_given_aspect_overrides_what_the_video_declares(tmp_path, size):
    def mislabel(_, stream):
        stream.codec_context.sample_aspect_ratio = Fraction(8, 9)

    assert_seen_in_their_true_places(
        watch(write(tmp_path / "a.mp4", squeezed(both(), size), prepare=mislabel), aspect="3:2")
    )


def test_the_aspect_is_that_of_the_upright_picture(tmp_path):
    images = [np.rot90(image, -1) for image in squeezed(both(), (96, 128))]
    video = write(tmp_path / "a.mp4", images, prepare=lambda _, stream: stream.set_display_rotation(90))
    assert_seen_in_their_true_places(watch(video, aspect=1.5))


def test_a_still_and_a_stream_take_their_own_cameras_aspect(tmp_path):
    images = squeezed(both(), (96, 128))
    cv2.imwrite(str(tmp_path / "a.png"), images[15])
    video = write(tmp_path / "a.mp4", images, muxing={"movflags": "faststart"})
    with Web({"a.mp4": video.read_bytes()}) as web:
        for url in ("a.png", f"{web.url}/a.mp4"):
            (tmp_path / "a.toml").write_text(f'aspect = 1\n[[cameras]]\nurl = "{url}"\naspect = "3:2"\n')
            assert_seen_in_their_true_places(watch(pipeline=tmp_path / "a.toml"))


@pytest.mark.parametrize(("degrees", "turns"), [(90, 1), (180, 2), (270, 3), (-90, 3)])
def test_a_camera_that_lies_on_its_side_is_turned_clockwise(tmp_path, degrees, turns):
    video = write(tmp_path / "a.mp4", [np.rot90(image, turns) for image in both()])
    assert_seen_in_their_true_places(watch(video, rotate=degrees, report=tmp_path / "a.html"))
    assert f"turned {degrees % 360}° clockwise" in (tmp_path / "a.html").read_text()


def test_a_cameras_own_rotation_overrides_the_general_one(tmp_path):
    write(tmp_path / "a.mp4", both())
    (tmp_path / "a.toml").write_text('rotate = 180\n[[cameras]]\nurl = "a.mp4"\nrotate = 0\n')
    assert_seen_in_their_true_places(watch(pipeline=tmp_path / "a.toml"))


@pytest.mark.parametrize(("name", "limit"), [("a.png", 250), ("a.mp4", 67)])
def test_a_picture_that_would_be_stretched_past_the_limit_is_refused(tmp_path, name, limit):
    cv2.imwrite(str(tmp_path / "a.png"), np.zeros((8000, 16, 3), np.uint8))
    write(tmp_path / "a.mp4", [np.zeros((4000, 16, 3), np.uint8)] * 2)
    with pytest.raises(streamface.SourceError, match=f"limit .. {limit} megapixels"):
        watch(tmp_path / name, aspect=5)


@pytest.mark.parametrize(("rotate", "has_hint"), [(0, True), (180, False)])
def test_a_camera_that_hangs_upside_down_gets_a_hint(tmp_path, rotate, has_hint):
    frames = film(lambda t: [((EILEEN, GRACE)[n % 2], 50 + 80 * n + t, 60, 40) for n in range(6)], 20, size=(540, 128))
    video = write(tmp_path / "a.mp4", [frame[::-1, ::-1].copy() for frame in frames])
    done = footage.run("watch", video, "--watchlist", GALLERY, "--rotate", rotate)
    assert ("give --rotate" in done.stderr) == has_hint
