import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import cv2
import numpy as np
import pytest

from streamface import geometry
from streamface.ingest.frames import Frame
from streamface.models.yunet import Faces
from streamface.tracking.levels import BUSY_TURNS, Level
from streamface.tracking.rectangles import covering
from streamface.tracking.search import SURE_SCORE, Search
from tests import footage
from tests.footage import EILEEN, GRACE, tracks


def test_an_unchanged_picture_is_searched_once_and_then_only_at_each_sweep(kit):
    looks = []

    def detector(image, score):
        looks.append(image.shape)
        return kit.networks.detector(image, score)

    search, counts = Search(detector, 8), []
    for index in range(35):
        search(Frame.from_bgr(footage.picture([], seed=index, noise=3), index, index))
        counts.append(len(looks))
    assert np.flatnonzero(np.diff(counts, prepend=0)).tolist() == [0, 30]


@pytest.mark.parametrize(("people", "faces"), [([(EILEEN, 48, 48, 8)], 1), ([], 0)])
def test_a_faint_hint_is_a_face_only_if_a_closer_look_finds_one(kit, people, faces):
    def detector(image, score):
        if len(image) < 192:
            return kit.networks.detector(image, score)
        return Faces(np.array([[88.0, 86, 16, 20]]), np.zeros((1, 5, 2)), np.array([0.15]))[np.array([score < 0.15])]

    found = Search(detector, 8)(Frame.from_bgr(footage.picture(people, size=(96, 96))))
    assert (len(found), (found.scores > SURE_SCORE).sum()) == (faces, faces)


@pytest.mark.parametrize("threads", ["1", "4"])
def test_faces_on_the_seams_between_tiles_are_found_once(kit, monkeypatch, threads):
    monkeypatch.setenv("STREAMFACE_THREADS", threads)
    places = [(x, y) for x in range(30, 780, 49) for y in (40, 215, 250, 430)]
    faces = Search(kit.networks.detector, 8)(
        Frame.from_bgr(footage.picture([(EILEEN, x, y, 16) for x, y in places], size=(800, 480)))
    )
    assert len(faces) == len(places)


@pytest.mark.parametrize(
    ("regions", "person"), [({"search": [[0, 0, 0.5, 1]]}, EILEEN), ({"ignore": [[0, 0, 0.5, 1]]}, GRACE)]
)
def test_a_cameras_regions_limit_the_search(clip, regions, person):
    (track,) = tracks(cameras=[{"url": str(clip), "name": "door", **regions}])
    assert (track.source, track.person) == ("door", person)


def windy_frame(index, faces=(), size=(1280, 720)):
    """A second after the last. Leaves fill all but a patch around each face."""
    image, people = footage.leaves(4 * index, size), footage.picture(faces, size=size)
    for _, x, y, _ in faces:
        image[y - 20 : y + 20, x - 20 : x + 20] = people[y - 20 : y + 20, x - 20 : x + 20]
    return Frame.from_bgr(image, index, index)


def work_of_searches(frames, **options):
    """The pixels shown to the detector for each frame, as shares of a full search."""
    frames, pixels = list(frames), [0]

    def detector(image, score):
        pixels[-1] += image.shape[0] * image.shape[1]
        return Faces.join([])

    Search(detector, 8)(frames[0], may_rest=False)
    search = Search(detector, 8)
    for frame in frames:
        pixels.append(0)
        search(frame, **options)
    return np.divide(pixels[1:], pixels[0])


def test_only_a_large_region_is_skimmed_at_the_opening_or_while_it_keeps_changing(monkeypatch):
    monkeypatch.setenv("STREAMFACE_THREADS", "1")
    assert work_of_searches(map(windy_frame, range(4))).max() < 0.65
    assert work_of_searches(map(windy_frame, range(4)), may_rest=False).min() == 1
    assert work_of_searches(windy_frame(index, size=(640, 360)) for index in range(4)).min() == 1
    gust = (Frame.from_bgr(footage.leaves(4 * (index == 2), (1280, 720)), index, index) for index in range(3))
    assert work_of_searches(gust)[1:].tolist() == [0, 1]


def test_a_large_picture_that_hunts_for_its_exposure_is_not_searched_again(monkeypatch):
    monkeypatch.setenv("STREAMFACE_THREADS", "1")
    image = footage.leaves(0, (1280, 720))
    frames = [Frame.from_bgr(cv2.convertScaleAbs(image, alpha=1 + 0.25 * np.sin(n)), n, n) for n in range(25)]
    assert work_of_searches(frames)[1:].sum() < 0.1


def test_a_large_still_is_searched_in_full_and_a_videos_opening_finds_those_who_stand_still(tmp_path, monkeypatch):
    image = footage.picture([(GRACE, x, 200, 12) for x in (100, 500, 1100)], size=(1280, 720))
    assert len(tracks(footage.write(tmp_path / "a.mp4", [image] * 5))) == 3
    monkeypatch.setattr(Search, "_skim", lambda *_: [])
    cv2.imwrite(str(tmp_path / "a.png"), image)
    assert len(tracks(tmp_path / "a.png")) == 3


def test_a_large_pictures_sweep_is_spread_over_many_searches(monkeypatch):
    monkeypatch.setenv("STREAMFACE_THREADS", "1")
    still = windy_frame(0, size=(1920, 1080))
    frames = [replace(still, time_s=float(time_s)) for time_s in range(60)]
    work = work_of_searches(frames, may_rest=False)
    assert work[1:30].max() == 0
    assert work[30:].max() < 0.15
    assert work[30:].sum() == pytest.approx(1)
    assert work_of_searches(frames)[30:].sum() < 0.5


def test_light_that_drifted_unevenly_before_a_spread_sweep_hides_no_faint_change_after_it():
    level, size, mask = Level(2, 0, 70, 4), (1280, 720), np.ones((180, 320), np.uint8)
    before, drifted = 100 * mask, np.linspace(86, 114, 320).astype(np.uint8) * mask
    faint = drifted.copy()
    faint[70:75, 150:155] += 10
    level.changed(before, mask, size)
    assert not level.changed(faint, mask, size)
    level.sweep(drifted, mask, size)
    assert not level.changed(drifted, mask, size)
    assert len(level.changed(faint, mask, size)) == 1


def test_a_change_at_the_moment_that_a_spread_sweep_begins_is_searched_at_once():
    level, size, mask = Level(2, 0, 70, 4), (1280, 720), np.ones((180, 320), np.uint8)
    level.changed(small := 100 * mask, mask, size)
    small[70:75, 150:155] = 120
    level.sweep(small, mask, size)
    ((left, top, right, bottom),) = level.changed(small, mask, size)
    assert (left + right, top + bottom) == pytest.approx((1220, 580), abs=20)


def test_a_spread_sweep_finds_still_faces_everywhere_even_if_it_outlasts_its_period(kit):
    places = [(x, y) for x in (30, 340, 640, 1250) for y in (30, 360, 690)]
    still = Frame.from_bgr(footage.picture([(EILEEN, x, y, 16) for x, y in places], size=(1280, 720)))
    search = Search(kit.networks.detector, 8)
    search(still)
    found = Faces.join([search(replace(still, time_s=30.0 + 10 * index)) for index in range(12)])
    assert np.linalg.norm(geometry.centres(found.boxes_xywh)[:, None] - places, axis=2).min(0).max() < 4


def test_many_cameras_search_no_more_tiles_at_once_than_there_are_cores(monkeypatch):
    monkeypatch.setenv("STREAMFACE_THREADS", "3")
    frame, under_way, counts = windy_frame(0), [], []

    def detector(image, score):
        under_way.append(image)
        counts.append(len(under_way))
        time.sleep(0.005)
        under_way.pop()
        return Faces.join([])

    with ThreadPoolExecutor(6) as cameras:
        list(cameras.map(lambda _: Search(detector, 8)(frame), range(6)))
    assert 1 < max(counts) <= 3


def test_faces_among_moving_leaves_are_found_at_the_next_search(kit):
    search, places = Search(kit.networks.detector, 8), [(x, y) for x in range(60, 1280, 190) for y in (90, 360, 650)]
    search(windy_frame(0))
    faces = search(windy_frame(1, [(GRACE, x, y, 12) for x, y in places]))
    assert len(faces) == len(places)
    assert np.linalg.norm(geometry.centres(faces.boxes_xywh)[:, None] - places, axis=2).min(0).max() < 4


def test_a_face_that_no_skim_shows_is_found_when_its_tile_has_its_turn(kit, monkeypatch):
    monkeypatch.setattr(Search, "_skim", lambda *_: [])
    search, people = Search(kit.networks.detector, 8), [(GRACE, x, 200, 12) for x in (100, 500, 1100)]
    search(windy_frame(0))
    assert sum(len(search(windy_frame(index + 1, people))) for index in range(BUSY_TURNS)) == len(people)


@pytest.mark.parametrize("seed", range(20))
def test_a_covering_holds_every_square_and_stays_within_its_bounds(seed):
    rng, within = np.random.default_rng(seed), np.array([10, 20, 311, 223])
    centres_xy, reaches_px = rng.uniform(within[:2], within[2:], (seed, 2)), rng.uniform(6, 25, seed)
    shown = np.zeros((300, 400), bool)
    for left, top, right, bottom in covering(centres_xy, reaches_px, tuple(within.tolist()), 4):
        assert left % 2 == top % 2 == 0
        shown[top:bottom, left:right] = True
    assert shown.sum() == shown[20:223, 10:311].sum()
    assert shown.any() == bool(seed)
    for centre_xy, reach_px in zip(centres_xy, reaches_px - 3, strict=True):
        (left, top), (right, bottom) = np.clip([centre_xy - reach_px, centre_xy + reach_px], within[:2], within[2:])
        assert shown[int(top) : int(bottom), int(left) : int(right)].all()
