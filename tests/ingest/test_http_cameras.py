import socket
import threading
import time
from contextlib import closing, contextmanager, suppress

import cv2
import pytest

from streamface.ingest import live
from streamface.ingest.frames import Frame
from tests import footage
from tests.footage import BOTH, GALLERY, GRACE
from tests.servers import Watching, Web


@contextmanager
def sending(content_type, parts):
    """Gives the address of a camera that sends each part, then is silent for the seconds beside it."""

    def serve():
        with suppress(OSError), listener.accept()[0] as connection:
            connection.recv(4096)
            connection.sendall(f"HTTP/1.0 200 OK\r\nContent-Type: {content_type}\r\n\r\n".encode())
            for part, silent_s in parts:
                connection.sendall(part)
                time.sleep(silent_s)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/video"


def motion_jpeg(images, step_s):
    bodies = [cv2.imencode(".jpg", image)[1].tobytes() for image in images]
    part = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%s\r\n"
    return sending("multipart/x-mixed-replace; boundary=frame", [(part % (len(each), each), step_s) for each in bodies])


def frames_until_it_drops(url):
    """As a reader gets them who is slower than decoding, though far quicker than the camera."""
    frames = []
    with closing(live.LiveStream("cam", url, timeout_s=30).read(threading.Event())) as items:
        for item in items:
            if isinstance(item, Frame):
                frames.append(item)
                time.sleep(0.002)
            elif item.is_down:
                return frames


def test_a_motion_jpeg_camera_is_watched():
    with motion_jpeg(footage.both() * 2, 1 / 15) as url, Watching(url, watchlist=GALLERY) as watching:
        assert watching.seen(event="alert").person in BOTH


def test_a_slow_motion_jpeg_camera_keeps_true_time():
    with motion_jpeg(footage.empty(30), 0.15) as url:
        *_, earlier, _, _, _, _, last = frames_until_it_drops(url)
    by_the_clock_s = (last.wall_time - earlier.wall_time).total_seconds()
    assert last.time_s - earlier.time_s == pytest.approx(by_the_clock_s, abs=0.2)


@pytest.fixture
def stream(tmp_path):
    options = {"bf": "0", "x264-params": "qp=1"}  # so large that no part of it waits in a buffer for long
    return footage.write(tmp_path / "a.ts", footage.both() * 4, container="mpegts", options=options).read_bytes()


def test_the_burst_that_follows_a_stall_is_not_dropped(stream):
    with sending("video/mp2t", [(stream[: len(stream) // 6], 3), (stream[len(stream) // 6 :], 0)]) as url:
        assert len(frames_until_it_drops(url)) == 120


def test_no_frame_of_a_live_playlist_is_dropped(stream):
    playlist = b"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\na.ts\n"
    with Web({"a.m3u8": playlist, "a.ts": stream}) as web:
        threading.Timer(2, web.files.update, [{"a.m3u8": playlist + b"#EXT-X-ENDLIST\n"}]).start()
        assert len(frames_until_it_drops(f"{web.url}/a.m3u8")) == 120


@pytest.mark.parametrize(
    ("body", "said"),
    [((GALLERY / f"{GRACE}.jpg").read_bytes(), "one still picture"), (b"<html>" * 9, "not video")],
    ids=["snapshot", "page"],
)
def test_an_address_that_is_no_stream_is_said_to_be_none(body, said):
    with Web({"a.cgi": body}) as web, Watching(f"{web.url}/a.cgi", watchlist=GALLERY) as watching:
        assert said in watching.seen(state="dropped").message


@pytest.mark.parametrize("name", ["a.ts", "a.m3u8"])
def test_a_camera_and_its_password_go_through_no_proxy(monkeypatch, stream, name):
    playlist = b"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\na.ts\n#EXT-X-ENDLIST\n"
    with Web({"a.m3u8": playlist, "a.ts": stream}) as camera, Web() as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.delenv("no_proxy", raising=False)
        frames = frames_until_it_drops(f"{camera.url}/{name}".replace("://", "://viewer:hunter2@"))
    assert (proxy.requests, bool(frames)) == ([], True)


def test_a_camera_whose_sound_goes_on_without_its_picture_times_out(tmp_path):
    def add_sound(out, _):
        track, frame = footage.sound(out, 20)
        out.mux(track.encode(frame) + track.encode())

    data = footage.write(tmp_path / "a.ts", footage.both(), container="mpegts", prepare=add_sound).read_bytes()
    sound = data[-188 * 20 :]  # whole transport packets
    parts = [(data, 0), *[(sound, 0.1)] * 100]
    with sending("video/mp2t", parts) as url, Watching(url, watchlist=GALLERY, timeout=1) as watching:
        assert "timed out" in watching.seen(state="dropped").message
