import base64
import hashlib
import json
import signal
import socket
import ssl
import subprocess
import threading
import time
from urllib.parse import quote

import av
import pytest
import trustme

from streamface.ingest import health, live
from streamface.ingest.frames import WINDOW_FRAMES, Frame
from tests import footage
from tests.footage import BOTH, EILEEN, GALLERY, GRACE
from tests.servers import MediaServer, Publisher, Relay, Watching, Web, eventually, free_port


@pytest.fixture(scope="module")
def loop(tmp_path_factory):
    images = footage.both() + footage.both()[::-1] + footage.empty(60)
    return footage.write(tmp_path_factory.mktemp("loop") / "loop.mp4", images, options={"bf": "0"})


@pytest.fixture
def camera(tmp_path, loop):
    with MediaServer(tmp_path) as server, Publisher(server.url(), loop):
        yield server


def test_people_are_announced_while_in_view_and_then_not_again_within_the_cooldown(camera):
    with Watching(camera.url(), watchlist=GALLERY) as watching:
        watching.seen(2, event="track", person=EILEEN)
    alerts = footage.of_kind(watching.events, "alert")
    assert sorted(alert.person for alert in alerts) == sorted(BOTH)
    track = watching.seen(event="track", track=alerts[0].track)
    assert alerts[0].end_s <= track.end_s
    assert track.start_time[-6] in "+-"
    assert watching.events[-1].state == "ended"


def test_a_camera_that_is_down_or_restarts_is_picked_up_and_holds_up_no_other(tmp_path, camera, loop):
    (tmp_path / "other").mkdir()
    other = MediaServer(tmp_path / "other")
    with Publisher(other.url(), loop), Watching(camera.url(), other.url(), watchlist=GALLERY) as watching:
        assert "refused" in watching.seen(source=other.url(), state="dropped").message
        watching.seen(source=camera.url(), event="alert")
        for state in ("opened", "returned"):
            with other:
                watching.seen(source=other.url(), state=state)
    assert watching.failure is None


def test_a_stall_times_out_and_the_camera_returns(camera):
    with (
        Relay(camera.port) as relay,
        Watching(f"rtsp://127.0.0.1:{relay.port}/cam", watchlist=GALLERY, timeout=2) as watching,
    ):
        watching.seen(state="opened")
        relay.is_stalled = True
        eventually(lambda: any("timed out" in (getattr(event, "message", "") or "") for event in watching.events))
        relay.is_stalled = False
        watching.seen(state="returned")


def test_a_camera_that_accepts_and_says_nothing_times_out():
    with (
        socket.create_server(("127.0.0.1", 0)) as silent,
        Watching(f"rtsp://127.0.0.1:{silent.getsockname()[1]}/", watchlist=GALLERY, timeout=0.5) as watching,
    ):
        assert "timed out" in watching.seen(state="dropped").message


@pytest.mark.parametrize("password", ["p@ss#1", "a/b%zz?c", "50%25+x y"])
def test_awkward_passwords_connect_however_they_are_typed(tmp_path, loop, monkeypatch, password):
    monkeypatch.setenv("SECRET", password)
    hashed = "sha256:" + base64.b64encode(hashlib.sha256(password.encode()).digest()).decode()
    with (
        MediaServer(tmp_path, password=password if "@" in password else hashed) as server,
        Publisher(server.url(), loop),
    ):
        for typed in [quote(password, safe=""), "${SECRET}", *[password] * ("%25" not in password)]:
            with Watching(server.url(login=f"viewer:{typed}@"), watchlist=GALLERY) as watching:
                assert watching.seen(state="opened").source == server.url()


def test_a_wrong_password_is_said_and_not_tried_again_soon(tmp_path, loop):
    with MediaServer(tmp_path, password="right") as server, Publisher(server.url(), loop), Relay(server.port) as relay:  # noqa: SIM117
        with Watching(f"rtsp://viewer:wrong@127.0.0.1:{relay.port}/cam", watchlist=GALLERY) as watching:
            assert "password" in watching.seen(state="dropped").message
            time.sleep(4 * live.FIRST_RETRY_S)
            assert relay.accepted == 1


def test_no_failure_puts_a_password_in_any_output(tmp_path, loop):
    with (
        MediaServer(tmp_path, password="right") as server,
        Web() as web,
        socket.create_server(("127.0.0.1", 0)) as silent,
    ):
        urls = [
            server.url(login="viewer:hunter2@"),
            f"rtsp://a:hunter2@127.0.0.1:{free_port()}/x",
            f"rtsp://a:hun@ter2#hunter2@127.0.0.1:{silent.getsockname()[1]}/x",
            f"{web.url}/flv?port=1935&user=a&password=hunter2",
            f"rtsps://a:hunter2@127.0.0.1:{server.port}/user=a_password=hunter2_channel=1",
        ]
        out = tmp_path / "out"
        out.mkdir()
        outputs = [
            "--jsonl",
            out / "a.jsonl",
            "--csv",
            out / "a.csv",
            "--report",
            out / "a.html",
            "--store",
            out / "store",
        ]
        alerts = ["--webhook", f"http://a:hunter2@127.0.0.1:{free_port()}/hunter2"]
        arguments = footage.command(
            "watch", *urls, footage.SAMPLE, "--watchlist", GALLERY, "--timeout", 1, *outputs, *alerts
        )
        with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
            eventually(
                lambda: (
                    (out / "a.jsonl").exists()
                    and (text := (out / "a.jsonl").read_text()).count('dropped"') >= 5
                    and '"alert"' in text
                )
            )
            process.terminate()
            written = process.communicate()[0] + b"".join(
                path.read_bytes() for path in out.rglob("*") if path.is_file()
            )
    assert b"password=***" in written
    assert b"hunter2" not in written
    assert b"Traceback" not in written


@pytest.fixture
def own_certificate(tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "trusted.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "server.pem")
    return tmp_path / "server.pem", tmp_path / "trusted.pem"


def test_rtsps_checks_certificates_and_trusts_a_named_one(tmp_path, loop, own_certificate):
    with MediaServer(tmp_path, certificate=own_certificate[0]) as server, Publisher(server.url(), loop):
        url = f"rtsps://127.0.0.1:{server.tls_port}/cam"
        with Watching(url, watchlist=GALLERY, ca_file=own_certificate[1]) as watching:
            watching.seen(state="opened")
        with Watching(url, watchlist=GALLERY) as watching:
            assert "--ca-file" in watching.seen(event="source").message


def test_a_file_over_https_is_read_whole_and_once(tmp_path, own_certificate, monkeypatch):
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{free_port()}")
    monkeypatch.delenv("no_proxy", raising=False)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(own_certificate[0])
    video = footage.write(tmp_path / "a.mp4", footage.both() * 4, muxing={"movflags": "faststart"})
    with Web({"a.mp4": video.read_bytes()}, tls) as web:
        with Watching(f"{web.url}/a.mp4", watchlist=GALLERY) as watching:
            assert "--ca-file" in watching.seen(event="source").message
        events = footage.watch(f"{web.url}/a.mp4", ca_file=own_certificate[1])
    assert (footage.named(events), events[-1].frames, events[-1].dropped_frames) == (BOTH, 120, 0)


def test_a_missing_webcam_is_reported_and_waited_for(tmp_path):
    with Watching(f"webcam:{tmp_path}/video9", watchlist=GALLERY) as watching:
        assert watching.seen(state="dropped").message


def test_a_watch_that_never_got_a_frame_does_not_say_that_it_found_no_faces(tmp_path):
    arguments = footage.command("watch", f"webcam:{tmp_path}/video9", "--watchlist", GALLERY)
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if "video9" in line)
        process.send_signal(signal.SIGINT)
        assert process.communicate()[0] == "No frame was read, so nothing was searched.\n"


def test_a_slow_reader_loses_runs_of_frames_and_is_told(camera):
    stop, frames, events = threading.Event(), [], []
    for item in live.LiveStream("cam", camera.url()).read(stop):
        (frames if isinstance(item, Frame) else events).append(item)
        time.sleep(0.15)
        if len(frames) == 30:
            stop.set()
    steps = [later.index - earlier.index for earlier, later in zip(frames, frames[1:], strict=False)]  # noqa: RUF007
    assert events[-1].dropped_frames >= sum(steps) - len(steps) > 0
    assert steps.count(1) > len(steps) / 2
    assert "behind" in {event.state for event in events}


def test_no_frame_is_dropped_while_the_first_one_is_searched(camera, monkeypatch):
    monkeypatch.setattr(live, "FIRST_SEARCH_S", 60)
    frames = (item for item in live.LiveStream("cam", camera.url()).read(threading.Event()) if isinstance(item, Frame))
    first = next(frames)
    time.sleep(3 * live.MAX_DELAY_S)
    assert [next(frames).index - first.index for _ in range(40)] == list(range(1, 41))


def test_a_camera_whose_frames_come_damaged_says_so_until_they_are_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(health, "EVERY_S", 0.7)
    video = footage.write(tmp_path / "a.mp4", footage.both() * 2, options={"bf": "0", "g": "30", "sc_threshold": "0"})
    with av.open(str(video)) as source:
        keyframe = next(source.demux(video=0))
    with video.open("r+b") as file:
        file.seek(keyframe.pos + keyframe.size - 300)
        file.write(b"\xff" * 300)
    with (
        MediaServer(tmp_path) as server,
        Publisher(server.url(), video),
        Watching(server.url(), watchlist=GALLERY) as watching,
    ):

        def seen_after(earlier, state):
            later = footage.of_kind(watching.events[watching.events.index(earlier) :], "source")
            return next((event for event in later if event.state == state), None)

        opened = watching.seen(state="opened")
        warning = eventually(lambda: seen_after(opened, "damaged"))
        eventually(lambda: seen_after(warning, "recovered"))
    assert "people may be missed" in warning.message
    assert warning.damaged_frames > opened.damaged_frames


def test_a_reader_that_stalls_after_each_gap_still_gets_a_window_of_neighbours(camera):
    stop, runs = threading.Event(), []
    for item in live.LiveStream("cam", camera.url()).read(stop):
        if isinstance(item, Frame) and runs and item.index == runs[-1][-1] + 1:
            runs[-1].append(item.index)
            time.sleep(live.MAX_DELAY_S * (len(runs) == 1))  # until the first gap
        elif isinstance(item, Frame):
            runs.append([item.index])
            time.sleep(2 * live.MAX_DELAY_S)
        if len(runs) == 4:
            stop.set()
    assert min(len(run) for run in runs[1:3]) >= WINDOW_FRAMES


def test_a_running_watch_picks_up_changes_to_the_watchlist(camera, gallery):
    (gallery / f"{GRACE}.jpg").unlink()
    notes = footage.Notes()
    with Watching(camera.url(), watchlist=gallery, observer=notes, cooldown=0) as watching:
        watching.seen(event="alert", person=EILEEN)
        (gallery / f"{EILEEN}.jpg").unlink()
        (gallery / "New.jpg").write_bytes((GALLERY / f"{GRACE}.jpg").read_bytes())
        alert = watching.seen(event="alert", person="New")
    assert [candidate.person for candidate in alert.candidates] == ["New"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_finishes_the_open_tracks_and_every_output(tmp_path, number):
    staying = footage.write(tmp_path / "a.mp4", footage.both() + footage.both()[::-1], options={"bf": "0"})
    lines = tmp_path / "a.jsonl"
    with MediaServer(tmp_path) as server, Publisher(server.url(), staying):
        arguments = footage.command(
            "watch", server.url(), "--watchlist", GALLERY, "--jsonl", lines, "--report", tmp_path / "a.html"
        )
        with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as process:
            eventually(lambda: lines.exists() and lines.read_text().count('"alert"') == 2)
            process.send_signal(number)
            assert "Named: Eileen Collins" in process.communicate()[0]
    events = [json.loads(line) for line in lines.read_text().splitlines()]
    assert process.returncode == 130
    assert {event["person"] for event in events if event["event"] == "track"} >= BOTH
    assert events[-1]["state"] == "ended"
    assert (tmp_path / "a.html").read_text().strip().endswith("</html>")
