import json
import shlex
from dataclasses import replace

import cv2
import onnx
import pytest

from streamface import UsageError
from streamface.events import Observer
from streamface.learning import camera, jobs
from streamface.learning.people import split
from streamface.matching.calibration import load_calibration
from streamface.models.catalog import WEIGHTS
from streamface.running.matchers import SHIPPED
from streamface.settings import Settings
from tests import footage
from tests.footage import BOTH, EILEEN, GALLERY, GRACE, run


@pytest.fixture(scope="module")
def people(tmp_path_factory):
    return footage.people_folder(tmp_path_factory.mktemp("people"), 38, 6)


def test_a_split_is_disjoint_and_seeded():
    groups = split(list(range(20)), [0.4, 0.2], 3)
    assert (list(map(len, groups)), sorted(each for group in groups for each in group)) == ([8, 4, 8], list(range(20)))
    assert groups == split(list(range(20)), [0.4, 0.2], 3) != split(list(range(20)), [0.4, 0.2], 4)


def test_a_trained_model_is_used_by_watch(tmp_path, people, clip):
    done = run("train", people, "--out", tmp_path / "model")
    assert (done.returncode, "cautious" in done.stderr) == (0, True)
    found = footage.tracks(clip, linear_model=tmp_path / "model", reconstructor="ica-map")
    assert {track.candidates[0].person for track in found} == BOTH
    assert found[0].candidates != footage.tracks(clip, reconstructor="ica-map")[0].candidates


@pytest.mark.parametrize(
    ("command", "needed"),
    [
        (["train"], "36"),
        (["calibrate"], "200"),
        (["evaluate", "--pipeline", footage.ROOT / "pipelines/sezer.toml"], "15"),
    ],
)
def test_too_few_people_gets_the_number_needed(tmp_path, command, needed):
    done = run(*command, GALLERY, "--out", tmp_path / "out")
    assert (done.returncode, "too few people" in done.stderr, f" {needed}" in done.stderr) == (2, True, True)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("beside", "said"), [("README", "too few people"), ("a.mp4", "tracks with a face")])
def test_only_footage_keeps_a_folder_of_photos_from_being_read_as_people(tmp_path, kit, gallery, clip, beside, said):
    (gallery / beside).write_bytes(clip.read_bytes() if beside == "a.mp4" else b"Where these came from.\n" * 99)
    with pytest.raises(UsageError, match=said):
        jobs.write_calibration([str(gallery)], tmp_path / "out.npz", kit, Observer())


def test_a_watchlist_that_calibrate_cannot_use_is_not_passed_over_in_silence(tmp_path):
    done = run("calibrate", GALLERY, "--watchlist", GALLERY, "--out", tmp_path / "out")
    assert "the watchlist is not used" in done.stderr


def least_chance(video, **options):
    return min(track.false_alarm_chance for track in footage.tracks(video, **options))


def test_a_short_list_in_a_cameras_calibration_makes_it_stricter_for_strangers_who_resemble_it(tmp_path, kit, gallery):
    (gallery / f"{GRACE}.jpg").unlink()
    video, chances = crowd_of_blends(tmp_path), []
    for each in (kit, replace(kit, settings=Settings(watchlist=gallery))):
        jobs.write_calibration([str(video)], tmp_path / "camera.npz", each, Observer())
        chances.append(least_chance(video, watchlist=gallery, calibration=tmp_path / "camera.npz"))
    assert chances[0] < 0.001
    assert 1 / 24 < chances[1] < 0.5  # the likeliest of 24 strangers: more would throw true matches away


def test_an_embedder_is_refused_until_the_suggested_command_has_calibrated_it(tmp_path, clip):
    model = onnx.load(WEIGHTS / "smallface.onnx")
    model.doc_string = "another embedder"
    onnx.save(model, tmp_path / "my model.onnx")
    with pytest.raises(UsageError) as refusal:
        footage.watch(clip, embedder=tmp_path / "my model.onnx")
    footage.people_folder(tmp_path / "FACES", 104, 1)
    done = run(*shlex.split(str(refusal.value).splitlines()[-1])[1:], "--false-alarm-rate", 0.01, cwd=tmp_path)
    assert "extrapolated" in done.stdout
    found = footage.tracks(clip, embedder=tmp_path / "my model.onnx", calibration=tmp_path / "calibration.npz")
    assert {track.candidates[0].person for track in found} == BOTH
    with pytest.raises(UsageError, match="holds no calibration"):
        footage.watch(clip, calibration=tmp_path / "calibration.npz")


@pytest.mark.parametrize(
    ("command", "option", "model"),
    [("calibrate", "--linear-model", "linear.npz"), ("train", "--embedder", "smallface.onnx")],
)
def test_a_model_that_is_in_use_is_not_written_over(tmp_path, people, command, option, model):
    path = (WEIGHTS / model).copy_into(tmp_path)
    done = run(command, people, option, path, "--out", path)
    assert (done.returncode, "also an input" in done.stderr) == (2, True)


def test_one_face_under_many_names_makes_no_calibration(tmp_path):
    (tmp_path / "faces").mkdir()
    for name in range(100):
        cv2.imwrite(str(tmp_path / f"faces/{name}.jpg"), footage.variation(name % 3))
    done = run("calibrate", tmp_path / "faces", "--out", tmp_path / "out", "--false-alarm-rate", 0.01)
    assert (done.returncode, "of the 100 people have the same face" in done.stderr) == (2, True)
    assert not (tmp_path / "out").exists()


def crowd_of_blends(folder):
    """Its strangers are blends of the two people on the list."""
    return crowd_of(range(24), folder)


def crowd_of(people, folder):
    crowd = footage.film(
        lambda t: [(who, 30 + n % 6 * 55 + t / 2, 35 + n // 6 * 60, 24) for n, who in enumerate(people)],
        10,
        size=(352, 256),
    )
    return footage.write(folder / "a.mp4", crowd)


def test_a_listed_person_in_a_cameras_footage_is_pointed_out_and_can_be_left_out(tmp_path, kit, gallery, clip):
    (gallery / f"{GRACE}.jpg").unlink()
    (tmp_path / "unfinished.mp4").touch()
    video = crowd_of([EILEEN] * 4 + [GRACE] * 20, tmp_path)
    places, out, notes = [str(tmp_path / "unfinished.mp4"), str(video)], tmp_path / "camera.npz", footage.Notes()
    kit = replace(kit, settings=Settings(watchlist=gallery))
    assert "on 24 tracks" in jobs.write_calibration(places, out, kit, notes)
    spoilt = least_chance(clip, watchlist=gallery, calibration=out)
    unread, matched = notes.warnings
    assert "it is empty" in unread
    assert f"matched 4 tracks, first at 0:00.0 of {video}" in matched
    with pytest.raises(UsageError, match="Eileen is not one"):
        jobs.write_calibration(places, out, kit, notes, ["Eileen"])
    done = run("calibrate", video, "--watchlist", gallery, "--out", out, *shlex.split(matched.split("again with")[1]))
    assert ("on 20 tracks" in done.stdout, "matched" in done.stderr) == (True, False)
    assert least_chance(clip, watchlist=gallery, calibration=out) < spoilt / 10


def test_a_cameras_footage_is_read_only_until_there_are_enough_tracks(tmp_path, kit, monkeypatch):
    monkeypatch.setattr(camera, "MAX_TRACKS", 21)
    places, notes = [str(crowd_of_blends(tmp_path)), str(tmp_path / "never read.mp4")], footage.Notes()
    assert "on 21 tracks" in jobs.write_calibration(places, tmp_path / "camera.npz", kit, notes)
    assert ["21 tracks are enough" in warning for warning in notes.warnings] == [True]


def test_a_camera_whose_strangers_resemble_the_list_gets_a_stricter_calibration(tmp_path, kit, clip):
    with pytest.raises(UsageError, match="at least 20"):
        jobs.write_calibration([str(clip)], tmp_path / "camera.npz", kit, Observer())
    assert "24 tracks" in jobs.write_calibration(
        [str(crowd_of_blends(tmp_path))], tmp_path / "camera.npz", kit, Observer()
    )
    before, after = (footage.tracks(tmp_path / "a.mp4", calibration=path) for path in (None, tmp_path / "camera.npz"))
    assert sum(track.candidates[0].score for track in after) < sum(track.candidates[0].score for track in before)
    assert (
        load_calibration(tmp_path / "camera.npz", kit.comparer.id).people
        == load_calibration(SHIPPED, kit.comparer.id).people
    )


@pytest.mark.parametrize(
    ("table", "methods"),
    [
        ('paper = "hennings-yeomans"\nbase_side = 12\nprobe_sides = [6]\nfeatures = ["cfa"]', 8),
        ('paper = "sezer"\ncomponents = 20\nblur_variances = [1]', 30),
    ],
)
def test_an_experiment_writes_its_table_plots_and_figures(tmp_path, people, table, methods):
    (tmp_path / "a.toml").write_text(f"[evaluate]\nsplits = 2\n{table}\n")
    done = run("evaluate", people, "--pipeline", tmp_path / "a.toml", "--out", tmp_path)
    results = json.loads((tmp_path / "results.json").read_text())
    assert (results["people"], len(results["results"])) == ({"training": 15, "tuning": 8, "testing": 15}, methods)
    assert min(row["rank1"]["mean"] for row in results["results"]) > 100 / 15
    assert max(row["rank1"]["mean"] for row in results["results"]) > 90
    assert "±" in done.stdout
    assert all(cv2.imread(str(tmp_path / name)) is not None for name in ("cmc.png", "roc.png"))


def test_enhance_saves_a_sheet_for_each_track_with_the_estimates_marked(tmp_path, clip):
    from streamface.learning.enhancing import AMBER, CAPTION, GAP, TILE

    assert run("enhance", clip, "--out", tmp_path).returncode == 0
    first, _ = sorted(tmp_path.iterdir())
    captions = cv2.imread(str(first))[CAPTION + GAP + TILE :: TILE + CAPTION + GAP, GAP :: TILE + GAP][:3, :3]
    assert (captions == AMBER).all(2).ravel().tolist() == [False] * 5 + [True] * 4


def test_enhance_gives_someone_who_takes_anothers_place_a_sheet_of_their_own(tmp_path):
    images = footage.film(lambda t: [(EILEEN if t < 4 else GRACE, 90, 60, 30)], 8)
    assert run("enhance", footage.write(tmp_path / "a.mp4", images, rate=2), "--out", tmp_path / "out").returncode == 0
    assert len(list((tmp_path / "out").iterdir())) == 2
