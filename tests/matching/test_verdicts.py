import pickle
import shutil
import threading
from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from benchmarks.coverings import LIKEWISE, balaclava, cap_and_scarf, heavy_frames, hood
from streamface.events import Candidate, Observer, Sighting
from streamface.ingest.sources import find_sources
from streamface.learning.people import face_of
from streamface.matching import shading
from streamface.matching.evidence import Probe
from streamface.matching.passes import Pass
from streamface.matching.scoring import Matcher, Scores, counted_length
from streamface.matching.tails import Tail
from streamface.matching.templates import Comparer, stacked
from streamface.matching.verdicts import Judge, decide
from streamface.matching.watchlist import Watchlist
from streamface.models.embedder import unit
from streamface.models.restorer import RESTORED_UNDER_PX
from streamface.pipeline import judged, passes_in
from streamface.running.matchers import Matchers, find_calibration
from streamface.settings import Camera, Settings
from tests import footage
from tests.footage import BOTH, EILEEN, GALLERY, GRACE, film, named, of_kind, tracks, watch, write
from training.shadows import in_light


def matcher_of(kit, watchlist):
    return Matchers(replace(kit, settings=Settings(watchlist=watchlist)), {None}, Observer())[None]


def probe_of(kit, face):
    (vector,) = kit.networks.small(face[None])
    return Probe(face.astype(np.float32), unit(vector), None, 40, 40, float(np.linalg.norm(vector)), False)


def scores_of(kit, calibration, seen, photo):
    """Of one aligned face, against a list that holds only another."""
    watchlist = Watchlist(["listed"], kit.comparer.template(photo), [], [], "")
    return Matcher(kit.comparer, calibration, "shift-add", watchlist).score_probe(probe_of(kit, seen))


@pytest.fixture
def ready_to_rule_out(kit):
    """A calibration by which every face is clear, and every score is low for an enrolled person."""
    shipped = find_calibration(kit, None)
    sizes = {size: replace(fit, floors={"shift-add": np.inf}, clear_above=0) for size, fit in shipped.sizes.items()}
    return replace(shipped, sizes=sizes)


def test_the_sample_names_both_people_with_an_alert_before_each_track_ends():
    events = watch(footage.SAMPLE)
    assert named(events) == BOTH
    for track in of_kind(events, "track"):
        (alert,) = [alert for alert in of_kind(events, "alert") if alert.track == track.track]
        assert (alert.person, alert.end_s < track.end_s) == (track.person, True)
        assert track.false_alarm_chance < 0.001
        assert [each.score for each in track.candidates] == sorted(
            (each.score for each in track.candidates), reverse=True
        )


@pytest.mark.parametrize(
    ("width_px", "gain", "is_grey"), [(9, 1, False), (14, 0.35, False), (24, 1, True), (48, 1, False)]
)
def test_a_stranger_is_not_named_however_they_are_seen(tmp_path, gallery, width_px, gain, is_grey):
    (gallery / f"{GRACE}.jpg").unlink()
    images = [
        cv2.convertScaleAbs(image, alpha=gain) for image in film(lambda t: [(GRACE, 80 + t / 2, 60, width_px)], 20)
    ]
    (track,) = tracks(
        write(tmp_path / "a.mp4", [image[..., [1, 1, 1]] for image in images] if is_grey else images), watchlist=gallery
    )
    assert (track.person, track.pictures, track.candidates[0].person) == (None, None, EILEEN)
    assert track.verdict == "inconclusive" or width_px >= 16


@pytest.mark.parametrize("covering", [balaclava, cap_and_scarf, hood])
@pytest.mark.parametrize("listed", sorted(BOTH))
def test_a_stranger_is_not_named_for_wearing_what_a_listed_person_wore(kit, covering, listed):
    photo, seen = (face_of(covering(footage.head(name))) for name in (listed, *BOTH - {listed}))
    assert scores_of(kit, find_calibration(kit, None), seen, photo).chance > 0.01


def test_a_shared_harsh_light_raises_the_chance_and_leaves_the_candidates_alone(kit, monkeypatch):
    seen, photo = (face_of(in_light(footage.head(EILEEN), (75, 35), ambient=ambient)) for ambient in (0.1, 0.2))
    allowing = scores_of(kit, find_calibration(kit, None), seen, photo)
    monkeypatch.setattr(shading, "MOST_FACTOR", 1)
    plain = scores_of(kit, find_calibration(kit, None), seen, photo)
    assert allowing.chance == pytest.approx(200 * plain.chance, rel=0.01)
    assert allowing.candidates == plain.candidates


def test_a_night_crop_is_trusted_less_against_night_footage(tmp_path, monkeypatch):
    (gallery := tmp_path / "gallery").mkdir()
    cv2.imwrite(str(gallery / "Ada.jpg"), footage.picture([(EILEEN, 80, 60, 50)])[..., [1, 1, 1]])
    images = [image[..., [1, 1, 1]] for image in film(lambda t: [(EILEEN, 80 + t / 2, 60, 12)], 20)]
    (allowing,) = tracks(clip := write(tmp_path / "a.mp4", images), watchlist=gallery)
    monkeypatch.setattr(shading, "GREY_FACTOR", 1)
    (plain,) = tracks(clip, watchlist=gallery)
    assert allowing.false_alarm_chance == pytest.approx(20 * plain.false_alarm_chance, rel=0.02)


def test_a_face_in_a_guise_rules_no_one_out(kit, ready_to_rule_out):
    """Grace wears a cap and glasses already, so the stranger is Eileen."""
    photo, stranger = face_of(footage.head(GRACE)), footage.head(EILEEN)
    found = [scores_of(kit, ready_to_rule_out, face_of(seen), photo) for seen in (stranger, heavy_frames(stranger))]
    assert [decide(scores, 0)[0] for scores in found] == ["unknown", "inconclusive"]


@pytest.mark.parametrize(
    ("excess", "chance", "verdict"),
    [(0.3, 0.3, "unknown"), (1.0, 0.3, "inconclusive"), (1.0, 0.9, "unknown"), (1.2, 1.0, "inconclusive")],
)
def test_the_more_a_face_seems_covered_the_less_alike_it_must_be_to_be_unknown(
    kit, ready_to_rule_out, monkeypatch, excess, chance, verdict
):
    monkeypatch.setattr("streamface.matching.cohort.guised_excess", lambda *_: excess)
    monkeypatch.setattr("streamface.matching.scoring.chance_of_any", lambda *_: chance)
    seen, photo = (face_of(footage.head(name)) for name in (EILEEN, GRACE))
    assert decide(scores_of(kit, ready_to_rule_out, seen, photo), 0)[0] == verdict


@pytest.mark.parametrize(
    ("change", "verdict"),
    [(np.asarray, "unknown"), (heavy_frames, "inconclusive"), (LIKEWISE["Smeared"], "inconclusive")],
)
def test_a_poor_photo_is_not_ruled_out_by_a_score_that_rules_out_a_good_one(kit, ready_to_rule_out, change, verdict):
    """One stranger in ten would score as high."""
    tail = Tail((-1e6, 1e6), (np.log(0.11), np.log(0.09)), 1)
    sizes = {size: replace(fit, tails={"shift-add": [tail]}) for size, fit in ready_to_rule_out.sizes.items()}
    seen, photo = face_of(footage.head(EILEEN)), face_of(change(footage.head(GRACE)))
    found, reason = decide(scores_of(kit, replace(ready_to_rule_out, sizes=sizes), seen, photo), 0)
    assert (found, "a photo on the list" in reason) == (verdict, verdict == "inconclusive")


def test_a_face_smeared_by_motion_rules_no_one_out(tmp_path, gallery):
    (gallery / f"{GRACE}.jpg").unlink()
    images = [cv2.blur(image, (9, 1)) for image in film(lambda t: [(GRACE, 80 + t, 60, 48)], 10)]
    (track,) = tracks(write(tmp_path / "a.mp4", images), watchlist=gallery)
    assert (track.verdict, track.reason) == ("inconclusive", "too smeared to say")


@pytest.mark.parametrize(("width_px", "blur_px", "flaw"), [(10, 0.1, "too small"), (40, 4, "unclear")])
def test_the_reason_calls_only_a_small_face_small(tmp_path, gallery, width_px, blur_px, flaw):
    (gallery / f"{GRACE}.jpg").unlink()
    images = [cv2.GaussianBlur(image, (0, 0), blur_px) for image in film(lambda t: [(GRACE, 80 + t, 60, width_px)], 10)]
    (track,) = tracks(write(tmp_path / "a.mp4", images), watchlist=gallery)
    assert flaw in track.reason and ("small" in track.reason) == (width_px == 10)


def test_an_enrolled_person_seen_badly_is_never_unknown(tmp_path):
    images = [
        cv2.GaussianBlur(image, (0, 0), 3.2)
        for image in film(lambda t: [(EILEEN, 50 + t / 2, 60, 30), (GRACE, 140, 60, 30)], 10)
    ]
    assert {track.verdict for track in tracks(write(tmp_path / "a.mp4", images))} in (
        {"inconclusive"},
        {"match"},
        {"match", "inconclusive"},
    )


def test_a_score_that_is_low_for_the_enrolled_but_rare_for_strangers_is_not_unknown(
    tmp_path, kit, gallery, ready_to_rule_out
):
    (gallery / f"{GRACE}.jpg").unlink()
    video = write(tmp_path / "a.mp4", film(lambda t: [(EILEEN, 45, 60, 40), (GRACE, 135, 60, 40)], 10))
    (source,) = find_sources([Camera(url=str(video))], kit.settings)
    matcher = matcher_of(kit, gallery)
    matcher.calibration = ready_to_rule_out
    passes = {item for item in passes_in(source, kit, threading.Event()) if isinstance(item, Pass)}
    probes = [one.evidence.probe(None) for one in sorted(passes, key=lambda one: one.first.box)]
    assert [decide(matcher.score_probe(probe), 0)[0] for probe in probes] == ["inconclusive", "unknown"]


def test_a_match_shows_the_person_named_and_not_a_look_alike_who_got_into_their_pass(tmp_path, kit, gallery):
    (gallery / f"{GRACE}.jpg").unlink()
    video = write(tmp_path / "a.mp4", film(lambda t: [(EILEEN, 45, 60, 30), (GRACE, 135, 60, 40)], 10))
    (source,) = find_sources([Camera(url=str(video))], kit.settings)
    passes = {item for item in passes_in(source, kit, threading.Event()) if isinstance(item, Pass)}
    eileen, stranger = sorted(passes, key=lambda one: one.first.box)
    hers, theirs = eileen.evidence.aspects[0], stranger.evidence.aspects[0]
    theirs.vector = theirs.vector + 0.4 * hers.vector
    eileen.go_on_as(stranger)
    assert eileen.evidence.aspects == [theirs, hers]
    settings = Settings(watchlist=gallery, report=tmp_path / "report.html", false_alarm_rate=0.01)
    track = Judge("a", lambda: matcher_of(kit, gallery), settings, live=False).consider(eileen)[-1]
    assert (track.person, len(track.pictures.crops)) == (EILEEN, 1)
    assert track.best.box == pytest.approx(hers.patch.box_xywh, abs=0.1)


def test_one_face_under_two_names_is_reported_and_matches_neither(clip, gallery):
    cv2.imwrite(str(gallery / "Double.png"), cv2.imread(str(gallery / f"{EILEEN}.jpg"))[:, ::-1])
    notes = footage.Notes()
    events = watch(clip, watchlist=gallery, observer=notes)
    assert named(events) == {GRACE}
    assert {alert.person for alert in of_kind(events, "alert")} == {GRACE}
    assert any("Double and Eileen Collins have the same face" in warning for warning in notes.warnings)


@pytest.mark.parametrize("copies", [2, 3, 6])
def test_a_face_listed_under_several_names_fits_them_all(tmp_path, clip, copies):
    (gallery := tmp_path / "numbered").mkdir()
    for number in range(copies):
        shutil.copy(GALLERY / f"{EILEEN}.jpg", gallery / f"Eileen {number}.jpg")
    hers = min(tracks(clip, watchlist=gallery), key=lambda track: track.false_alarm_chance)
    assert (hers.verdict, hers.reason) == ("inconclusive", "fits two people on the list")


def test_listed_look_alikes_do_not_rule_each_other_out(kit):
    face = face_of(footage.head(EILEEN))
    watchlist = Watchlist(list("abcdef"), stacked([kit.comparer.template(face)] * 6), [], [], "")
    matcher = Matcher(kit.comparer, find_calibration(kit, None), "shift-add", watchlist)
    assert decide(matcher.score_probe(probe_of(kit, face)), 0.001) == ("inconclusive", "too close to call")


def test_a_poster_is_one_track_with_bounded_evidence_and_few_looks(tmp_path, kit, gallery, monkeypatch):
    """Someone walks in front of it for two seconds in every twenty."""
    (gallery / f"{GRACE}.jpg").unlink()
    stills = film(lambda t: [(GRACE, 48, 48, 20)], 10, size=(96, 96))
    images = [np.full_like(stills[0], 60) if index % 100 >= 90 else stills[index % 10] for index in range(590)]
    (source,) = find_sources([Camera(url=str(write(tmp_path / "a.mp4", images, rate=5)))], kit.settings)
    matcher = matcher_of(kit, gallery)
    looks, score = [], matcher.score
    monkeypatch.setattr(
        matcher,
        "score",
        lambda *arguments, **options: looks.append(options["allowed_chance"]) or score(*arguments, **options),
    )
    judge, events, sizes = Judge("a", lambda: matcher, kit.settings, live=True), [], []
    for item in passes_in(source, kit, threading.Event()):
        if isinstance(item, Pass):
            events += judge.consider(item)
            sizes.append(len(pickle.dumps(item)))
    assert [(event.event, event.person, event.end_s > 115) for event in events] == [("track", None, True)]
    assert max(sizes) < 1_000_000
    assert len(looks) <= 4
    assert sum(looks) <= kit.settings.false_alarm_rate


@pytest.mark.parametrize("live", [False, True])
def test_a_prepared_crowd_gets_the_same_verdicts_from_as_many_embeddings_on_other_threads(tmp_path, kit, live):
    images = film(lambda t: [(EILEEN, 40 + t / 2, 60, 9), (GRACE, 150 - t / 2, 66, 9)], 21)
    (source,) = find_sources([Camera(url=str(write(tmp_path / "a.mp4", images)))], kit.settings)
    shipped = matcher_of(kit, GALLERY)

    def run(*, prepares):
        threads = []

        def of_filmed(face, face_px):
            threads.append(threading.current_thread())
            return kit.networks.small(face[None])[0]

        comparer = Comparer(replace(kit.networks, large=SimpleNamespace(of_filmed=of_filmed)), kit.linear)
        matcher = Matcher(comparer, shipped.calibration, kit.settings.reconstructor, shipped.watchlist)
        judge = Judge("a", lambda: matcher, kit.settings, live=live)
        items = judged(passes_in(source, kit, threading.Event(), *[judge.prepare] * prepares), judge)
        return [item.as_dict() for item in items if isinstance(item, Sighting)], threads

    (events, threads), (plain_events, plain_threads) = run(prepares=True), run(prepares=False)
    assert events == plain_events
    assert len(threads) == len(plain_threads) > 2
    assert threading.current_thread() not in threads


def test_a_face_enlarged_by_a_digital_zoom_is_restored_and_scored_as_the_small_face_that_it_was(tmp_path, kit):
    def seen(width_px, zoom):
        images = film(lambda t: [(EILEEN, 80 + t / 2, 60, width_px)], 15)
        video = write(tmp_path / "a.mp4", [cv2.resize(image, None, fx=zoom, fy=zoom) for image in images])
        widths = []
        large = SimpleNamespace(of_filmed=lambda face, face_px: widths.append(face_px) or np.ones(8))
        probe = first_pass(kit, video).evidence.probe(large)
        assert probe.face_px == pytest.approx(48, rel=0.2)
        return matcher_of(kit, GALLERY).calibration.size_of(probe), max(widths) < RESTORED_UNDER_PX

    assert seen(48, 1) == (48, False)
    assert seen(16, 3) == (16, True)


def test_a_face_starved_of_bits_is_scored_as_a_smaller_one(tmp_path, kit):
    calibration, images = find_calibration(kit, None), list(film(lambda t: [(EILEEN, 60 + 2 * t, 60, 48)], 15))
    videos = [write(tmp_path / f"{crf}.mp4", images, options={"crf": crf}) for crf in ("18", "38")]
    good, starved = (first_pass(kit, video).evidence.probe(None) for video in videos)
    assert calibration.size_of(good) == calibration.size_of(replace(starved, clarity=good.clarity)) == 48
    assert calibration.size_of(starved) < 48


def test_a_face_that_is_clear_only_for_a_smaller_size_rules_no_one_out(kit, ready_to_rule_out):
    seen, photo = (face_of(footage.head(name)) for name in (EILEEN, GRACE))
    sizes = ready_to_rule_out.sizes | {48: replace(ready_to_rule_out.sizes[48], clear_above=1)}
    found = [scores_of(kit, each, seen, photo) for each in (ready_to_rule_out, replace(ready_to_rule_out, sizes=sizes))]
    assert [decide(scores, 0)[0] for scores in found] == ["unknown", "inconclusive"]


def first_pass(kit, clip):
    (source,) = find_sources([Camera(url=str(clip))], kit.settings)
    return next(item for item in passes_in(source, kit, threading.Event()) if isinstance(item, Pass) and item.is_over)


class Scripted:
    """A matcher that gives each of these (person, chance) in turn."""

    def __init__(self, watchlist, *script):
        self.watchlist, self._script, self.allowed = watchlist, iter(script), []

    def is_promising(self, evidence):
        return True

    def aspects_of(self, person, evidence):
        return evidence.aspects

    def score(self, evidence, *, allowed_chance, **_):
        self.allowed.append(allowed_chance)
        person, chance = next(self._script)
        return Scores((Candidate(person, 5),), chance, None, False, None)


@pytest.mark.parametrize(
    ("final", "expected"),
    [
        ((EILEEN, 1e-4), [("alert", EILEEN), ("track", EILEEN)]),
        ((EILEEN, 0.1), [("alert", EILEEN), ("retraction", EILEEN), ("track", None)]),
        ((GRACE, 1e-9), [("alert", EILEEN), ("retraction", EILEEN), ("alert", GRACE), ("track", GRACE)]),
    ],
)
def test_an_alert_that_the_final_verdict_disagrees_with_is_retracted(kit, clip, final, expected):
    one = first_pass(kit, clip)
    matcher = Scripted(
        matcher_of(kit, GALLERY).watchlist,
        (EILEEN, 1e-9),
        final,
    )
    judge, one.is_over = Judge("a", lambda: matcher, kit.settings, live=True), False
    events = judge.consider(one) + judge.consider(one)
    one.is_over = True
    assert [(event.event, event.person) for event in events + judge.consider(one)] == expected


@pytest.mark.parametrize(("final_chance", "expected"), [(1e-9, []), (0.1, [("retraction", 1), ("alert", 2)])])
def test_a_match_that_the_cooldown_kept_quiet_is_announced_once_the_first_is_withdrawn(
    kit, clip, final_chance, expected
):
    first, second = (replace(first_pass(kit, clip), is_over=False) for _ in range(2))
    script = [(EILEEN, chance) for chance in (1e-9, 1e-9, final_chance, 1e-9)]
    matcher = Scripted(matcher_of(kit, GALLERY).watchlist, *script)
    judge = Judge("a", lambda: matcher, kit.settings, live=True)
    assert [event.track for event in judge.consider(first) + judge.consider(second)] == [1]
    first.is_over = True
    events = judge.consider(first) + judge.consider(second)
    assert [(event.event, event.track) for event in events if event.event != "track"] == expected


@pytest.mark.parametrize(("live", "expected"), [(True, [0.1, 0.79]), (False, [0.02, 0.95])])
def test_a_recording_keeps_more_of_the_rate_for_its_verdict(kit, clip, live, expected):
    one = first_pass(kit, clip)
    matcher = Scripted(matcher_of(kit, GALLERY).watchlist, (EILEEN, 1), (EILEEN, 0.0009))
    judge, one.is_over = Judge("a", lambda: matcher, kit.settings, live=live), False
    judge.consider(one)
    one.is_over = True
    assert judge.consider(one)[-1].verdict == ("inconclusive" if live else "match")
    assert matcher.allowed == pytest.approx([0.001 * share for share in expected])


def test_a_stricter_rate_names_no_more_and_a_longer_list_raises_the_chance(tmp_path, gallery):
    video = write(tmp_path / "a.mp4", film(lambda t: [(EILEEN, 80 + t / 2, 60, 11)], 15))
    (short,) = tracks(video, watchlist=gallery, false_alarm_rate=0.5)
    assert short.person == EILEEN
    assert (
        tracks(video, watchlist=gallery, false_alarm_rate=max(short.false_alarm_chance / 2, 1e-9))[0].verdict
        == "inconclusive"
    )
    assert short.false_alarm_chance == pytest.approx(1 - (1 - 10 ** -short.candidates[0].score) ** 50, rel=0.01)
    for number in range(78):
        shutil.copy(gallery / f"{GRACE}.jpg", gallery / f"{number}.jpg")
    (long,) = tracks(video, watchlist=gallery)
    assert long.false_alarm_chance == pytest.approx(1 - (1 - 10 ** -long.candidates[0].score) ** 101, rel=0.01)


def test_short_lists_count_as_longer_and_long_ones_as_they_are():
    assert [counted_length(people) for people in (2, 16, 33, 50, 100, 150, 10_000)] == [
        50,
        50,
        65,
        80,
        115,
        150,
        10_000,
    ]
    assert all(counted_length(people) <= counted_length(people + 1) for people in range(2, 200))


def test_a_list_of_one_is_counted_as_a_hundred(tmp_path, gallery):
    (gallery / f"{GRACE}.jpg").unlink()
    video = write(tmp_path / "a.mp4", film(lambda t: [(EILEEN, 80 + t / 2, 60, 11)], 15))
    (track,) = tracks(video, watchlist=gallery)
    assert track.false_alarm_chance == pytest.approx(1 - (1 - 10 ** -track.candidates[0].score) ** 100, rel=0.01)
