import os
import shutil
import sqlite3
import threading
from contextlib import closing

import av
import cv2
import numpy as np
import pytest
from PIL import Image

import streamface
from streamface.ingest.recordings import Recording
from streamface.ingest.sources import files_in
from tests.footage import BOTH, EILEEN, FPS, GRACE, both, film, named, of_kind, tracks, watch


def two_cameras(path, *footage):
    """The second is smaller, as a dashcam's rear one is."""
    footage = footage[0], [cv2.resize(image, None, fx=0.8, fy=0.8)[:96, :128] for image in footage[1]]
    with av.open(str(path), "w") as out:
        streams = [out.add_stream("libx264", FPS, {"crf": "18", "g": "15"}) for _ in footage]
        for stream, images in zip(streams, footage, strict=True):
            stream.codec_context.height, stream.codec_context.width = images[0].shape[:2]
        for images in zip(*footage, strict=True):
            for stream, image in zip(streams, images, strict=True):
                out.mux(stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(image), format="bgr24")))
        for stream in streams:
            out.mux(stream.encode())
    return path


def passing(name):
    return film(lambda t: [(name, 60 + t / 2, 60, 32)], 20)


@pytest.mark.parametrize(("name", "workers"), [("a.mp4", 1), ("a.mkv", 2), ("a.avi", 1), ("a.ts", 1)])
def test_each_video_in_a_file_is_a_source_of_its_own(tmp_path, name, workers):
    path = two_cameras(tmp_path / name, passing(EILEEN), passing(GRACE))
    found = tracks(path, workers=workers, start_time="2020-01-02T03:04:05+00:00")
    assert [(track.source, track.person) for track in found] == [(f"{path}#1", EILEEN), (f"{path}#2", GRACE)]


def test_one_video_in_a_file_can_be_named(tmp_path):
    path = two_cameras(tmp_path / "a.mp4", passing(EILEEN), passing(GRACE))
    with pytest.raises(streamface.UsageError, match=r"one recording at a time, such as .*a\.mp4#1"):
        watch(path, annotate=tmp_path / "out.mp4")
    assert named(watch(f"{path}#2", annotate=tmp_path / "out.mp4")) == {GRACE}
    with av.open(str(tmp_path / "out.mp4")) as drawn:
        assert drawn.streams.video[0].codec_context.width == 128
    with pytest.raises(streamface.SourceError, match="no video 3"):
        watch(f"{path}#3")


def test_a_files_own_name_may_end_like_a_videos_number(tmp_path, clip):
    assert named(watch(shutil.copy(clip, tmp_path / "camera #2"))) == BOTH


def test_the_store_keeps_what_each_camera_in_a_file_saw_of_one_person_once(tmp_path):
    path = two_cameras(tmp_path / "a.mp4", passing(EILEEN), passing(EILEEN))
    for _ in range(2):
        watch(path, store=tmp_path / "store")
    with closing(sqlite3.connect(tmp_path / "store/store.sqlite")) as store:
        rows = store.execute("SELECT source, person FROM sightings ORDER BY source").fetchall()
    assert rows == [(f"{path}#1", EILEEN), (f"{path}#2", EILEEN)]


@pytest.mark.parametrize("name", ["a.gif", "a.png", "a.webp", "a.avif"])
def test_an_animation_is_read_to_its_end(tmp_path, name):
    first, *rest = (Image.fromarray(image[..., ::-1]) for image in both())
    Image.new("RGB", first.size).save(tmp_path / name, save_all=True, append_images=rest, duration=70, quality=95)
    events = watch(tmp_path / name)
    assert (named(events), of_kind(events, "source")[-1].frames) == (BOTH, 30)


def test_an_animation_with_a_damaged_header_raises_nothing(tmp_path):
    path, states = tmp_path / "a.avif", set()
    Image.new("RGB", (16, 16)).save(path, save_all=True, append_images=[Image.new("RGB", (16, 16), "red")])
    whole = path.read_bytes()
    for place in range(400):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :])
        states.add(list(Recording("a", path).read(threading.Event()))[-1].state)
    assert states == {"ended", "failed"}


def test_a_pipe_is_refused_at_once(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for source in ("-", tmp_path / "pipe"):
        with pytest.raises(streamface.UsageError, match="is a pipe"):
            watch(source)


def test_a_folders_bins_snapshots_and_pipes_are_passed_over_but_not_its_broken_links(tmp_path):
    for folder in ("#recycle", "#snapshot", "@Recycle", "$RECYCLE.BIN", "lost+found", "kept"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "a.jpg").touch()
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "link.jpg").symlink_to("gone.jpg")
    assert list(files_in(tmp_path)) == [tmp_path / "kept/a.jpg", tmp_path / "link.jpg"]
