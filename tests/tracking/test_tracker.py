from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from streamface.ingest.frames import Frame
from streamface.tracking.search import Search
from streamface.tracking.track import Track
from streamface.tracking.tracker import NO_MATCH, assign, track_all
from streamface.tracking.windows import cut_patch
from tests.footage import BOTH, EILEEN, GRACE, film, picture, tracks, write


@pytest.mark.parametrize("width_px", [8, 12, 40, 150, 400])
def test_a_face_of_any_size_is_one_track_at_the_right_place(tmp_path, width_px):
    side = max(96, 2 * width_px)
    images = film(lambda t: [(EILEEN, side / 2 + 0.01 * width_px * t, side / 2, width_px)], 12, size=(side, side))
    (track,) = tracks(write(tmp_path / "a.mp4", images))
    x, y, width, height = track.best.box
    assert (x + width / 2, y + height / 2) == pytest.approx((side / 2, side / 2), abs=0.3 * width_px)
    assert track.face_px == pytest.approx(width_px, rel=0.3)


def test_a_fast_walker_behind_a_pillar_stays_one_track(tmp_path):
    images = film(lambda t: [(EILEEN, 25 + 8 * t, 60, 20)], 42, size=(384, 128))
    for image in images:
        image[:, 160:215] = 60
    (track,) = tracks(write(tmp_path / "a.mp4", images))
    assert (track.person, track.start_s, round(track.end_s, 1)) == (EILEEN, 0, 2.7)


@pytest.mark.parametrize(("rate", "widths_per_s"), [(25, 30), (15, 16), (15, -28), (5, 20), (2, 12), (1, 10)])
def test_someone_who_hurries_across_is_one_track(tmp_path, rate, widths_per_s):
    xs = np.arange(30, 700, 20 * abs(widths_per_s) / rate)[:: np.sign(widths_per_s)]
    images = film(lambda t: [(GRACE, xs[t], 60 + 4 * np.sin(t), 20)], len(xs), size=(720, 128))
    (track,) = tracks(write(tmp_path / "a.mp4", images, rate=rate))
    assert (track.person, track.start_s, track.end_s) == (GRACE, 0, pytest.approx((len(xs) - 1) / rate, abs=0.01))


def test_a_face_that_stops_and_starts_at_a_low_frame_rate_is_one_track(tmp_path):
    xs = 30 + np.cumsum([0, 50, 50, 0, 0, 0, 50, 50, 0, 0, -50, -50])
    images = film(lambda t: [(GRACE, xs[t], 60, 20)], len(xs), size=(280, 128))
    assert [track.person for track in tracks(write(tmp_path / "a.mp4", images, rate=4))] == [GRACE]


@pytest.mark.parametrize("rate", [2, 15])
@pytest.mark.parametrize(("nearest", "expected"), [(GRACE, [GRACE]), (EILEEN, [GRACE, EILEEN])])
def test_someone_who_comes_right_up_to_the_camera_is_one_track(tmp_path, rate, nearest, expected):
    metres = np.arange(0.55, 6, 3 / rate)[::-1]
    faces = [(GRACE if far > 1 else nearest, 150 + 70 / far, 120, 70 / far) for far in [*metres, *[0.55] * rate]]
    images = film(lambda t: [faces[t]], len(faces), size=(400, 240))
    assert [track.person for track in tracks(write(tmp_path / "a.mp4", images, rate=rate))] == expected


def test_a_face_that_vanishes_does_not_leap_to_a_look_alike_who_was_already_there(kit):
    before, after = (Frame.from_bgr(picture([(GRACE, x, 60, 20) for x in xs])) for xs in ([60, 110], [110]))
    faces = Search(kit.networks.detector, 16)(before)
    left = faces.boxes_xywh[:, 0].argmin()
    track = Track(1, before, faces.boxes_xywh[left], faces.landmarks_xy[left], faces.scores[left])
    after, alone = replace(after, index=1, time_s=0.2), Frame.from_bgr(picture([(GRACE, 60, 60, 20)]))
    assert track.leap(after, before, None) is None
    assert track.leap(after, alone, None)[0] - track.box[:2] == pytest.approx([50, 0], abs=1)


@pytest.mark.parametrize("turns_back", [False, True])
def test_two_people_who_cross_or_meet_keep_their_own_names(tmp_path, turns_back):
    def eileen_x(t):
        return 96 - 2.2 * abs(30 - t) if turns_back else 30 + 2.2 * t

    images = film(lambda t: [(EILEEN, eileen_x(t), 60, 26), (GRACE, 192 - eileen_x(t), 62, 28)], 60)
    found = tracks(write(tmp_path / "a.mp4", images))
    assert {track.person for track in found} >= BOTH
    for track in found:
        for place in (track.best, track.last) if track.person else ():
            x = eileen_x(place.time_s * 15)
            assert place.box[0] + place.box[2] / 2 == pytest.approx(x if track.person == EILEEN else 192 - x, abs=14)


def test_someone_who_takes_anothers_place_starts_a_new_track(tmp_path):
    found = tracks(write(tmp_path / "a.mp4", film(lambda t: [(EILEEN if t < 30 else GRACE, 90, 60, 30)], 70)))
    assert [(track.person, round(track.start_s)) for track in sorted(found, key=lambda track: track.start_s)] == [
        (EILEEN, 0),
        (GRACE, 2),
    ]


@pytest.mark.parametrize("width_px", [24, 48])
def test_at_two_frames_a_second_someone_seen_once_in_anothers_place_is_not_missed(tmp_path, width_px):
    images = film(lambda t: [(GRACE if t == 3 else EILEEN, 90, 60, width_px)] * (t < 4), 6)
    found = tracks(write(tmp_path / "a.mp4", images, rate=2))
    assert [(track.person, track.start_s, track.end_s) for track in found] == [(EILEEN, 0, 1), (GRACE, 1.5, 1.5)]


def test_frames_far_apart_share_a_window_only_while_the_face_is_unchanged(kit):
    images = film(lambda t: [(EILEEN if t < 3 else GRACE, 90, 60, 24)], 5)
    frames = (Frame.from_bgr(image, index, index / 2) for index, image in enumerate(images))
    windows = [window for step in track_all(frames, Search(kit.networks.detector, 12)) for window in step.windows]
    assert [[patch.time_s for patch in window.patches] for window in windows] == [[0, 0.5, 1], [1.5, 2]]


@pytest.mark.parametrize("frames", [12, 70])
@pytest.mark.parametrize("widths_px", [(14, 40), (40, 14)])
def test_of_tracks_that_end_together_the_best_seen_is_reported_first(tmp_path, widths_px, frames):
    images = film(lambda t: [(EILEEN, 45 + t, 60, widths_px[0]), (GRACE, 130 + t, 60, widths_px[1])] * (t < 12), frames)
    assert [track.face_px for track in tracks(write(tmp_path / "a.mp4", images))] == pytest.approx([40, 14], rel=0.3)


def steps_of(images, indices, search):
    return track_all((Frame.from_bgr(images[index], index, index / 15) for index in indices), search)


def windows_in(kit, images, indices):
    return [window for step in steps_of(images, indices, Search(kit.networks.detector, 16)) for window in step.windows]


def frames_of(window):
    return [round(patch.time_s * 15) for patch in window.patches]


def test_windows_hold_five_neighbouring_frames_and_end_where_frames_were_dropped(kit):
    windows = windows_in(kit, film(lambda t: [(EILEEN, 60 + t, 60, 24)], 20), [*range(8), *range(12, 20)])
    assert [*map(frames_of, windows)] == [[0, 1, 2, 3, 4], [5, 6, 7], [12, 13, 14, 15, 16], [17, 18, 19]]


@pytest.mark.parametrize(
    ("shown", "dropped", "frames", "middle"),
    [
        (range(1, 9), None, [1, 2, 3, 4, 5], 3),
        (range(2, 9), None, [2, 3, 4, 5, 6], 4),
        (range(1, 9), 2, [3, 4, 5, 6, 7], 5),
        (range(1, 4), None, [1, 2, 3], 3),
    ],
)
def test_a_face_that_came_between_searches_is_followed_back(kit, shown, dropped, frames, middle):
    images = film(lambda t: [(EILEEN, 60 + 2 * t, 60, 24)] * (t in shown), 9)
    window = windows_in(kit, images, [index for index in range(9) if index != dropped])[0]
    assert (frames_of(window), round(window.middle.time_s * 15)) == (frames, middle)
    assert np.diff([patch.box_xywh[0] for patch in window.patches[:3]]) == pytest.approx(2, abs=1.1)


def test_a_lost_face_is_looked_for_ever_more_rarely(kit):
    looks = []

    class Counting(Search):
        def around(self, frame, box_xywh):
            looks.append(frame.index)
            return super().around(frame, box_xywh)

    steps_of(film(lambda t: [(EILEEN, 60 + t, 60, 40)] * (t < 9), 45), range(45), Counting(kit.networks.detector, 16))
    assert [index for index in looks if index >= 9] == [9, 12, 18, 30]


def test_assignment_is_optimal_not_greedy():
    assert sorted(assign(np.array([[1, 2, NO_MATCH], [1.5, NO_MATCH, NO_MATCH]]))) == [(0, 1), (1, 0)]
    assert assign(np.zeros((0, 2))) == []


@pytest.mark.parametrize("seed", range(30))
def test_the_assignment_is_scipys(seed):
    rng = np.random.default_rng(seed)
    costs = rng.uniform(0, 6, rng.integers(1, 40, 2))
    costs[rng.random(costs.shape) < rng.uniform(0.5, 1)] = NO_MATCH
    assert assign(costs) == [pair for pair in zip(*linear_sum_assignment(costs), strict=True) if costs[pair] < NO_MATCH]


@pytest.mark.parametrize(("x", "y", "width"), [(90, 60, 20), (-4, -7, 31), (185, 120, 15), (10, -30, 170)])
def test_a_patch_shows_the_frame_where_its_pose_says(x, y, width):
    ramp = np.indices((129, 193))[::-1].transpose(1, 2, 0)[..., [0, 1, 1]].astype(np.uint8)
    patch = cut_patch(Frame.from_bgr(ramp), np.array([x, y, width, width * 1.3]), np.eye(2, 3), width)
    point = np.array([x + width / 3, y + width / 2]).clip(2, (190, 126))
    column, row = (patch.pose @ [*point, 1]).round().astype(int)
    assert patch.image[row, column, :2] == pytest.approx(point, abs=2.5)
