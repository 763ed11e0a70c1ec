import threading
from datetime import datetime
from fractions import Fraction
from types import SimpleNamespace

import av
import cv2
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image

import streamface
from streamface.ingest.clock import Clock
from streamface.ingest.decoding import Decoder
from streamface.ingest.frames import Frame
from streamface.ingest.recordings import Recording
from streamface.ingest.shapes import Shape
from tests import footage
from tests.footage import BOTH, EILEEN, both, named, of_kind, watch, write


def read(path, **stretch):
    items = list(Recording(path.name, path, **stretch).read(threading.Event()))
    return [item for item in items if isinstance(item, Frame)], items[-1]


KINDS = {
    "a.mkv": {},
    "a.mov": {},
    "a.avi": {},
    "divx.avi": {"codec": "mpeg4"},
    "a.ts": {"container": "mpegts"},
    "program-stream.mp4": {"container": "mpeg"},
    "a.asf": {"codec": "wmv2"},
    "a.h264": {},
    "a.h265": {"codec": "libx265", "container": "hevc"},
    "a.mjpeg": {"codec": "mjpeg", "pixels": "yuvj420p"},
    "recorder.dav": {"container": "h264"},
    "no-extension": {"container": "matroska"},
    "grey.mkv": {"codec": "ffv1", "pixels": "gray"},
    "ten-bit.mkv": {"pixels": "yuv420p10le"},
    "rgb.mov": {"codec": "png", "pixels": "rgb24"},
    "with: colon %d.mp4": {},
}


@pytest.mark.parametrize("name", KINDS)
def test_every_format_gives_the_same_people_and_times(tmp_path, name):
    path = write(tmp_path / name, both(), **KINDS[name])
    events = watch(path)
    assert named(events) == BOTH
    assert events[-1].message is None
    rate = 25 if name == "a.mjpeg" else 15  # a bare Motion JPEG stream states no rate
    assert [frame.time_s for frame in read(path)[0]] == pytest.approx(np.arange(30) / rate, abs=0.01)


def test_a_program_streams_times_are_true_wherever_its_packs_end(tmp_path):
    images = both()
    for crf in np.arange(14, 22, 0.1):
        path = write(tmp_path / "a.mpg", images, container="mpeg", options={"crf": f"{crf:.1f}"})
        assert [frame.time_s for frame in read(path)[0]] == pytest.approx(np.arange(30) / 15, abs=0.01)


@pytest.mark.parametrize(
    ("codec", "pixels"),
    [("mjpeg", "yuvj422p"), ("mjpeg", "yuvj444p"), ("ffv1", "yuv422p"), ("ffv1", "yuv440p"), ("ffv1", "yuv420p10le")],
)
@pytest.mark.parametrize("turns", [0, 1])
def test_colours_keep_their_place_however_they_are_sampled(tmp_path, codec, pixels, turns):
    image = cv2.resize(np.random.default_rng(0).integers(40, 215, (4, 6, 3), np.uint8), (95, 63))
    path = write(
        tmp_path / "a.mkv",
        [np.rot90(image, -turns)] * 2,
        codec=codec,
        pixels=pixels,
        prepare=lambda _, stream: stream.set_display_rotation(90 * turns),
    )
    assert abs(read(path)[0][1].bgr(20, 10).astype(int) - image[10:, 20:]).mean() < 3


def test_a_blank_display_matrix_is_no_rotation(tmp_path, clip):
    identity = np.diag([1 << 16, 1 << 16, 1 << 30]).astype(">i4").tobytes()
    before, found, after = clip.read_bytes().rpartition(identity)
    (tmp_path / "a.mp4").write_bytes(before + bytes(len(found)) + after)
    assert found
    assert named(watch(tmp_path / "a.mp4")) == BOTH


def test_a_garbled_duration_tag_does_no_harm(tmp_path):
    path = write(tmp_path / "a.mkv", both())
    before, found, after = path.read_bytes().partition(b"00:00:02.0")
    path.write_bytes(before + b"00:00:02,0" + after)
    assert found
    frames, end = read(path)
    assert (len(frames), end.duration_s, end.message) == (30, pytest.approx(2), None)


def test_odd_sizes(tmp_path):
    assert named(watch(write(tmp_path / "a.mkv", [image[:127, :191] for image in both()], codec="ffv1"))) == BOTH


def test_interlaced_video_of_moving_faces(tmp_path):
    fields = footage.film(lambda t: [(EILEEN, 30 + 2 * t, 60, 32)], 60)
    woven = list(map(footage.woven, fields[::2], fields[1::2], strict=True))
    path = write(tmp_path / "a.ts", woven, options={"x264-params": "tff=1"})
    assert named(watch(path)) == {EILEEN}
    assert (
        abs(read(path)[0][5].bgr().astype(int) - fields[10]).mean()
        < abs(woven[5].astype(int) - fields[10]).mean() + 1.5
    )


@pytest.mark.parametrize("aspect", [Fraction(2), Fraction(2, 3)])
def test_non_square_pixels_are_made_square(tmp_path, aspect):
    squeezed = [cv2.resize(image, (int(192 / aspect), 128), interpolation=cv2.INTER_AREA) for image in both()]
    path = write(
        tmp_path / "a.mp4",
        squeezed,
        prepare=lambda _, stream: setattr(stream.codec_context, "sample_aspect_ratio", aspect),
    )
    width, height = read(path)[0][0].size
    assert width / height == pytest.approx(1.5)
    assert named(watch(path)) == BOTH


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_a_rotation_flag_is_obeyed(tmp_path, turns):
    path = write(
        tmp_path / "phone.mp4",
        [np.rot90(image, -turns) for image in both()],
        prepare=lambda _, stream: stream.set_display_rotation(90 * turns),
    )
    assert abs(read(path)[0][0].bgr().astype(int) - both()[0]).mean() < 4


@pytest.mark.parametrize(
    "times",
    [
        np.r_[np.arange(15) / 30, 0.5 + np.arange(15) / 10],
        np.arange(30) * 1.001 / 24,
        np.r_[np.arange(15), 900 + np.arange(15)] / 15,
    ],
)
def test_times_are_the_timestamps_counted_from_the_first(tmp_path, times):
    frames, end = read(write(tmp_path / "a.mkv", both(), times=times + 3600))
    assert [frame.time_s for frame in frames] == pytest.approx(times, abs=0.002)
    assert end.message is None


def test_restarting_timestamps_and_a_new_resolution(tmp_path):
    first = write(tmp_path / "1.ts", both())
    second = write(tmp_path / "2.ts", [cv2.resize(image, (288, 192)) for image in both()])
    (tmp_path / "joined.ts").write_bytes(first.read_bytes() + second.read_bytes())
    frames, end = read(tmp_path / "joined.ts")
    assert [frame.time_s for frame in frames] == pytest.approx([frame.index / 15 for frame in frames], abs=0.01)
    assert (frames[-1].index, len(frames) + end.damaged_frames) == (59, 60)  # the splice itself counts as damage
    assert end.damaged_frames <= 4
    assert {frame.size for frame in frames} == {(192, 128), (288, 192)}
    assert max(track.end_s for track in footage.tracks(tmp_path / "joined.ts") if track.person) > 3.8
    assert [frame.time_s for frame in read(tmp_path / "joined.ts", from_s=2.99)[0]] == pytest.approx(
        np.arange(45, 60) / 15, abs=0.01
    )


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.none() | st.floats(-1e5, 1e5), min_size=1, max_size=30))
@example([2.0, 1.0, 1.0, 2.0, None])
def test_time_never_runs_backward(stamps):
    clock = Clock(0.04)
    times = [clock(stamp) for stamp in stamps]
    assert times[0] == 0
    assert (np.diff(times) > 0).all()


@pytest.mark.parametrize(("name", "moving"), [("a.mp4", 0), ("a.mkv", 0), ("a.ts", 0), ("a.mkv", 10)])
def test_a_recording_whose_timestamps_stand_still_is_searched_all_through(tmp_path, name, moving):
    images = footage.empty(15) + both()
    times = np.minimum(np.arange(45), moving) / 15 + np.arange(45) / 1000
    events = watch(write(tmp_path / name, images, times=times, options={"bf": "0"}))
    assert (named(events), "stand still" in events[-1].message) == (BOTH, True)


def test_frames_that_were_stamped_together_after_a_stall_move_no_later_time():
    clock, stamps = Clock(0.1, pace_s=0.1), [0, 0.1, *[3] * 4, *[3.01] * 25, 3.1, 3.2]
    assert [clock(stamp) for stamp in stamps][-2:] == pytest.approx([3.1, 3.2])


def test_a_time_lapse_is_searched_and_timed_at_the_rate_that_it_was_filmed_at(tmp_path):
    images = [*footage.empty(1), *both()[:3], *footage.empty(56)]
    path = write(tmp_path / "a.mp4", images, rate=30)
    assert named(watch(path)) == set()
    events = watch(path, frame_rate=2)
    assert (named(events), events[-1].duration_s, events[-1].message) == (BOTH, 30, None)
    assert {(track.start_s, track.end_s) for track in footage.of_kind(events, "track")} == {(0.5, 1.5)}
    assert [frame.index for frame in read(path, frame_rate=2, from_s=28.9)[0]] == [58, 59]
    assert len(Recording("a", path, frame_rate=2).parts(4)) == 1


@pytest.mark.parametrize("name", ["a.mkv", "a.ts"])
def test_sound_and_data_tracks_are_passed_over(tmp_path, name):
    def add_tracks(out, _):
        stream, frame = footage.sound(out, 5)
        if name == "a.ts":
            out.add_data_stream("bin_data")
        out.mux(stream.encode(frame) + stream.encode())

    events = watch(write(tmp_path / name, both(), prepare=add_tracks))
    assert (named(events), events[-1].frames, events[-1].message) == (BOTH, 30, None)


@pytest.mark.parametrize("name", ["a.mp4", "a.ts", "a.mkv", "a.h264"])
def test_damage_is_skipped_and_counted_and_no_smeared_frame_is_used(tmp_path, name):
    images = footage.film(lambda t: [(EILEEN, 30 + 1.4 * t, 60, 26)], 90, noise=4)
    path = write(tmp_path / name, images, options={"x264-params": "asm=0"})  # the same bytes on every run
    data = bytearray(path.read_bytes())
    data[len(data) * 2 // 5 : len(data) * 2 // 5 + 3000] = bytes(3000)  # as a bad sector reads
    path.write_bytes(data)
    frames, end = read(path)
    assert end.state == "ended"
    assert end.damaged_frames > 0
    assert "damaged" in end.message
    assert len(frames) >= 55
    for frame in frames:
        assert (
            min(abs(frame.bgr().astype(np.int16) - image).max() for image in images[frame.index : frame.index + 16])
            < 90
        )


@pytest.mark.parametrize(
    ("name", "options"), [("a.mp4", {"muxing": {"movflags": "faststart"}}), ("a.mkv", {}), ("a.avi", {})]
)
def test_a_file_cut_short_is_read_as_far_as_it_goes(tmp_path, name, options):
    path = write(tmp_path / name, both() * 4, **options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 6 // 10])
    events = watch(path)
    assert named(events) == BOTH
    assert "cut short" in events[-1].message


def test_each_unreadable_file_is_named_and_the_others_carry_on(tmp_path, clip):
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "notes.txt").write_text("Not a video.\n" * 500)
    (tmp_path / "noise.mp4").write_bytes(b"Not a video.\n" * 500)
    (tmp_path / "no-index.mp4").write_bytes(clip.read_bytes()[:5000])
    with av.open(str(tmp_path / "sound.m4a"), "w") as out:
        stream, frame = footage.sound(out, 1)
        out.mux(stream.encode(frame) + stream.encode())
    causes = {
        "empty.mp4": "empty",
        "notes.txt": "not a video",
        "noise.mp4": "not a video",
        "no-index.mp4": "index",
        "sound.m4a": "only sound",
        "gone.mp4": "no such file",
    }
    events = []
    with pytest.raises(streamface.SourceError, match="5 more"):
        events.extend(streamface.watch([tmp_path / name for name in causes], clip, watchlist=footage.GALLERY))
    failures = [event for event in of_kind(events, "source") if event.state == "failed"]
    assert all(cause in failure.message for cause, failure in zip(causes.values(), failures, strict=True))
    assert named(events) == BOTH


def test_frames_past_the_limit_are_refused(clip, monkeypatch):
    monkeypatch.setattr("streamface.ingest.decoding.MAX_FRAME_PIXELS", 10_000)
    assert "192x128" in read(clip)[1].message


def test_a_frame_that_grows_past_the_limit_is_refused_even_if_damaged(tmp_path, monkeypatch):
    small, large = (
        footage.write(tmp_path / f"{width}.h264", [footage.leaves(0, (width, 128))] * count).read_bytes()
        for width, count in ((64, 200), (192, 1))
    )
    (tmp_path / "a.h264").write_bytes(small + large[:-1500] + bytes(300) + b"\x55" + large[-1199:])  # a lost sector
    frames, ending = read(tmp_path / "a.h264")
    assert {frame.size for frame in frames} == {(64, 128)}
    assert ending.damaged_frames
    monkeypatch.setattr("streamface.ingest.decoding.MAX_FRAME_PIXELS", 10_000)
    frames, ending = read(tmp_path / "a.h264")
    assert frames
    assert "192x128" in ending.message


class Unmarked:
    """A picture as FFmpeg's threads now and then hand it over: before it is marked corrupt."""

    is_corrupt = False

    def __init__(self, picture):
        self._picture = picture

    def __getattr__(self, name):
        return getattr(self._picture, name)


def test_a_keyframe_with_a_lost_sector_heals_nothing_even_if_the_decoder_does_not_mark_it(tmp_path):
    images = [footage.leaves(0, (192, 128))] * 45
    path = write(tmp_path / "a.h264", images, options={"bf": "0"})
    with av.open(path) as container:
        middle = [packet.pos + packet.size // 2 for packet in container.demux() if packet.is_keyframe][1]
    with path.open("r+b") as file:
        file.seek(middle)
        file.write(bytes(300) + b"\x55")
    with av.open(path) as container:
        stream = container.streams.video[0]
        stream.codec_context.thread_count = 1
        decoder = Decoder(stream, Shape())
        decoder._context = SimpleNamespace(name="h264", decode=lambda packet: map(Unmarked, stream.decode(packet)))
        kept = [frame.index for packet in container.demux() for frame in decoder.decode(packet)]
    assert kept == [*range(15), *range(30, 45)]


def test_each_face_in_a_folder_of_stills_is_a_track_of_one_frame(tmp_path):
    for name in ("one.jpg", "two.PNG"):
        cv2.imwrite(str(tmp_path / name), footage.picture([(EILEEN, 50, 60, 40), (footage.GRACE, 140, 60, 40)]))
    (tmp_path / ".DS_Store").write_bytes(b"\0\0")
    (tmp_path / "notes.txt").write_text("hello")
    found = footage.tracks(tmp_path)
    assert sorted(track.person for track in found) == sorted([*BOTH] * 2)
    assert {(track.start_s, track.end_s) for track in found} == {(0, 0)}


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts", "a.avi", "a.h264"])
def test_from_and_to_read_that_stretch_with_its_true_times(tmp_path, name):
    images = [np.full((32, 32, 3), 20 + index % 40 * 5, np.uint8) for index in range(900)]
    path = write(tmp_path / name, images)
    frames, _ = read(path, from_s=50.49, to_s=51.99)
    assert [frame.time_s for frame in frames] == pytest.approx(np.arange(758, 780) / 15, abs=0.01)
    assert [frame.bgr().mean() for frame in frames] == pytest.approx([image.mean() for image in images[758:780]], abs=3)
    assert [frame.index for frame in frames] == list(range(758, 780))
    assert "before --from" in read(path, from_s=100)[1].message


def test_parts_cover_a_recording_exactly_once(tmp_path):
    path = write(tmp_path / "a.mp4", [np.full((32, 32, 3), index % 200, np.uint8) for index in range(450)])
    parts = Recording("a", path).parts(4)
    assert len(parts) == 4
    assert [frame.index for part in parts for frame in read(path, from_s=part.from_s, to_s=part.to_s)[0]] == list(
        range(450)
    )


def test_metadata_in_another_encoding_does_no_harm(tmp_path):
    path = write(tmp_path / "a.mp4", both(), prepare=lambda out, _: out.metadata.update(title="Cam-ra"))
    path.write_bytes(path.read_bytes().replace(b"Cam-ra", "Caméra".encode("latin-1")))
    assert len(read(path)[0]) == 30


def test_wall_clock_times_come_from_the_file_or_the_option(tmp_path):
    path = write(
        tmp_path / "a.mp4", both(), prepare=lambda out, _: out.metadata.update(creation_time="2026-03-14T09:00:00Z")
    )
    assert footage.tracks(path)[0].start_time == "2026-03-14T09:00:00.000+00:00"
    assert (
        footage.tracks(path, start_time="2026-01-02T03:04:05+02:00", from_s=1)[0].start_time
        == "2026-01-02T03:04:06.000+02:00"
    )


@pytest.mark.parametrize(
    ("moment", "offset", "expected"),
    [
        ("2026:03:14 09:26:53", "+01:00", datetime.fromisoformat("2026-03-14T09:26:53+01:00")),
        ("2026:03:14 09:26:53", "   :  ", datetime.fromisoformat("2026-03-14T09:26:53").astimezone()),
        ("0000:00:00 00:00:00", "", None),
        ("1970:01:01 00:00:09", "", None),
        ("9999:12:31 23:59:59", "-05:00", None),
        (7, "", None),
    ],
)
def test_a_stills_time_comes_from_its_tags(tmp_path, moment, offset, expected):
    exif = Image.Exif()
    exif[ExifTags.IFD.Exif] = {ExifTags.Base.DateTimeOriginal: moment, ExifTags.Base.OffsetTimeOriginal: offset}
    Image.new("RGB", (32, 32)).save(tmp_path / "a.jpg", exif=exif)
    assert read(tmp_path / "a.jpg")[0][0].wall_time == expected
