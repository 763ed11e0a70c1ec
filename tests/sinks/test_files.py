import csv
import json
import os
from html.parser import HTMLParser

import av
import cv2
import numpy as np
import pytest

import streamface
from streamface.running.matchers import SHIPPED
from streamface.sinks.labels import font_for
from streamface.sinks.lines import TextFile
from streamface.sinks.wording import clock, odds, printable
from tests import footage
from tests.footage import EILEEN, GALLERY, GRACE, watch

NAME = '=<b>Zoë, "Z"'


@pytest.fixture
def odd_list(gallery):
    (gallery / f"{EILEEN}.jpg").rename(gallery / f"{NAME}.jpg")
    (gallery / f"{GRACE}.jpg").unlink()
    return gallery


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_a_name_stays_text_in_every_file(tmp_path, clip, odd_list):
    watch(clip, watchlist=odd_list, **{kind: tmp_path / f"a.{kind}" for kind in ("jsonl", "csv", "report")})
    assert NAME in {json.loads(line).get("person") for line in (tmp_path / "a.jsonl").read_text().splitlines()}
    assert (tmp_path / "a.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    with (tmp_path / "a.csv").open(encoding="utf-8-sig", newline="") as file:
        assert sorted(row["person"] for row in csv.DictReader(file)) == ["", f"'{NAME}"]
    page = Page(tmp_path / "a.report")
    assert (NAME in page.text, "b" in page.tags) == (True, False)
    assert len(page.links) >= 3
    assert all(link.startswith("data:image/") for link in page.links)


def test_mot_rows_count_from_one_in_frame_order(tmp_path, clip):
    found = footage.tracks(clip, mot=tmp_path / "a.txt")
    rows = np.loadtxt(tmp_path / "a.txt", delimiter=",")
    assert rows[:, :2].tolist() == [[frame, track] for frame in range(1, 31) for track in (1, 2)]
    assert (rows[:, 6:] == (1, -1, -1, -1)).all()
    assert rows[-3 + found[0].track, 2:6] == pytest.approx(np.add(found[0].last.box, (1, 1, 0, 0)), abs=0.11)


@pytest.mark.parametrize("blur", [True, False])
def test_the_annotated_video_keeps_the_timing_and_blurs_whoever_is_not_matched(tmp_path, odd_list, blur):
    times = np.r_[np.arange(17) / 30, 0.6 + np.arange(15) / 10]
    images = [image[:127, :191] for image in footage.empty(2) + footage.both()]
    watch(
        footage.write(tmp_path / "a.mkv", images, codec="ffv1", times=times),
        watchlist=odd_list,
        annotate=tmp_path / "b.mp4",
        blur=blur,
    )
    with av.open(str(tmp_path / "b.mp4")) as video:
        frames = list(video.decode())
        assert (video.streams.video[0].codec_context.name, frames[0].format.name) == ("h264", "yuv420p")
    assert [frame.time for frame in frames] == pytest.approx(times, abs=0.002)
    for t, (frame, image) in enumerate(zip(frames[2:], images[2:], strict=True)):
        for x, y, is_kept in ((40 + 0.7 * t, 60, True), (150 - 0.6 * t, 66, not blur)):
            face = np.s_[y - 9 : y + 9, round(x) - 8 : round(x) + 8, 1]
            likeness = np.corrcoef(
                *(
                    cv2.Laplacian(cv2.blur(each[face], (3, 3)), cv2.CV_32F).ravel()
                    for each in (frame.to_ndarray(format="bgr24"), image)
                )
            )[0, 1]
            assert (likeness > 0.6) == is_kept or (is_kept and t < 4)  # until its track begins, any face is blurred


def test_a_name_is_drawn_only_in_a_font_that_has_its_letters():
    assert font_for("Zoë Ωμέγα Жук")
    assert font_for("Zoë \U0010fffd") is None


@pytest.mark.parametrize("kind", ["jsonl", "csv", "mot", "report", "annotate", "store"])
def test_an_output_that_cannot_be_written_or_is_an_input_is_refused_at_once(tmp_path, clip, kind):
    (tmp_path / "file").touch()
    os.link(clip, tmp_path / "same.mp4")
    for path in (tmp_path / "file/a.mp4", tmp_path / "same.mp4"):
        with pytest.raises(streamface.UsageError, match=r"cannot|also an input"):
            next(streamface.watch(clip, watchlist=GALLERY, **{kind: path}))


@pytest.mark.parametrize("kind", ["jsonl", "csv", "mot", "report", "annotate"])
@pytest.mark.parametrize("footage_path", [footage.SAMPLE, GALLERY / f"{GRACE}.jpg"])
def test_a_recording_that_is_taken_for_an_outputs_name_is_not_replaced(tmp_path, clip, kind, footage_path):
    path = footage_path.copy_into(tmp_path)
    with pytest.raises(streamface.UsageError, match="would replace"):
        watch(clip, **{kind: path})
    assert path.read_bytes() == footage_path.read_bytes()


def test_a_recording_that_was_cut_off_before_its_index_is_not_replaced(tmp_path, clip):
    (tmp_path / "cut.mp4").write_bytes(clip.read_bytes().partition(b"moov")[0])
    with pytest.raises(streamface.UsageError, match="would replace"):
        watch(clip, csv=tmp_path / "cut.mp4")


def test_an_output_replaces_no_calibration_and_no_other_options_video(tmp_path, clip):
    watch(clip, annotate=tmp_path / "a.mp4", to_s=0.2)
    for path in (tmp_path / "a.mp4", SHIPPED.copy_into(tmp_path)):
        with pytest.raises(streamface.UsageError, match="would replace"):
            watch(clip, csv=path)


def test_a_second_run_replaces_the_outputs_of_the_first(tmp_path, clip):
    names = {"jsonl": "a.jsonl", "csv": "a.csv", "mot": "a.txt", "report": "a.html", "annotate": "a.mp4"}
    outputs = {kind: tmp_path / name for kind, name in names.items()}
    watch(clip, **outputs)
    first = [path.read_bytes() for path in outputs.values()]
    watch(clip, to_s=1, **outputs)
    assert all(path.read_bytes() != before for path, before in zip(outputs.values(), first, strict=True))


@pytest.mark.parametrize("name", ["a.toml", "door.npz", "door.pem"])
def test_no_output_replaces_the_settings_or_a_file_that_they_name(tmp_path, clip, name):
    (tmp_path / "a.toml").write_text(f"[[cameras]]\nurl = '{clip}'\ncalibration = 'door.npz'\nca_file = 'door.pem'")
    with pytest.raises(streamface.UsageError, match="also an input"):
        watch(pipeline=tmp_path / "a.toml", jsonl=tmp_path / name)


def test_a_failed_run_leaves_earlier_results_as_they_were(tmp_path):
    outputs = {kind: tmp_path / f"{kind}.mp4" for kind in ("jsonl", "csv", "mot", "report", "annotate")}
    for path in outputs.values():
        path.write_text("earlier")
    with pytest.raises(streamface.SourceError):
        watch(tmp_path / "gone.avi", **outputs)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"] * 5


@pytest.mark.parametrize(("before", "lines"), [("", []), ("one\n", ["one"]), ("one\ntw", ["one", "tw"])])
def test_a_log_goes_on_at_a_new_line_even_if_its_last_was_cut_off(tmp_path, before, lines):
    (path := tmp_path / "events.jsonl").write_text(before)
    log = TextFile(path, append=True)
    log.write("next\n")
    log.finish()
    assert path.read_text().splitlines() == [*lines, "next"]


def test_a_caller_that_stops_early_still_gets_whole_files(tmp_path):
    events = streamface.watch(footage.SAMPLE, watchlist=GALLERY, jsonl=tmp_path / "a.jsonl")
    next(event for event in events if event.event == "alert")
    events.close()
    assert json.loads((tmp_path / "a.jsonl").read_text().splitlines()[-1])["event"] == "alert"


def test_times_and_chances_in_words():
    assert [clock(seconds) for seconds in (0, 59.97, 3725.24)] == ["0:00.0", "1:00.0", "1:02:05.2"]
    assert [odds(chance).split(" strangers")[0] for chance in (0.7, 0.3, 0.00123, 1e-9)] == [
        "most",
        "about 1 in 3",
        "about 1 in 810",
        "fewer than 1 in 1,000,000",
    ]
    assert printable("a\x1b[2J\n") == "a\\x1b[2J\\n"
