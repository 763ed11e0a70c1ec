"""Live cameras on real servers: the same people as from a file, overload, the alert's delay, many at once, and a soak.

    python -m benchmarks.live keeping-up VIDEO WATCHLIST [--models DIR]
    python -m benchmarks.live many [--cameras 4] [--models DIR]
    python -m benchmarks.live soak [--faults 200]

It needs `mediamtx`, `mosquitto` and `mosquitto_sub` on the PATH, and uses only loopback.
"""

import argparse
import json
import random
import signal
import subprocess
import tempfile
import time
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path

import av
import cv2
import numpy as np
import psutil

import streamface
from benchmarks import clips
from benchmarks.figures import table
from tests import footage
from tests.servers import Broker, MediaServer, Publisher, Relay, Watching, Web, eventually

WATCHED_S = 120


class Delays(footage.Notes):
    """How far behind the wall clock the pipeline is, less what it was at first."""

    def __init__(self, speed):
        super().__init__()
        self._speed, self._lags = speed, []

    def read(self, progress):
        self._lags.append(time.monotonic() - progress.time_s / self._speed)

    def thirds(self):
        return " / ".join(f"{part.max():.2f}" for part in np.array_split(np.subtract(self._lags, min(self._lags)), 3))


def as_a_camera_sends(video, path):
    with av.open(str(video)) as source:
        rate = source.streams.video[0].average_rate
        images = [frame.to_ndarray(format="bgr24") for frame in source.decode(video=0)]
    options = {"bf": "0", "g": str(round(float(rate))), "crf": "20"}
    return footage.write(path, images, rate=rate, options=options), len(images) / float(rate)


def keeping_up(args, scratch):
    video, length_s = as_a_camera_sends(args.video, scratch / "camera.mp4")
    options = {"watchlist": args.watchlist, "models": args.models, "cooldown": 0}
    footage.watch(video, **options, to_s=0.1)
    started, people = time.perf_counter(), footage.named(list(streamface.watch(video, **options)))
    limit = length_s / (time.perf_counter() - started)
    rows = [
        [
            "Speed",
            "People named, of those from the file",
            "Others named",
            "Frames dropped",
            "Most delay by thirds, s",
            "Frame to alert, s: median / most",
        ]
    ]
    for speed, loops in ((min(1, limit / 3), 1.15), (2 * limit, 8)):
        delays, alerts = Delays(speed), []
        with (
            MediaServer(scratch) as server,
            Publisher(server.url(), video, speed),
            Watching(server.url(), **options, observer=delays) as watching,
        ):
            watching.seen(state="opened")
            until = time.monotonic() + loops * length_s / speed
            while time.monotonic() < until:
                for alert in footage.of_kind(watching.events, "alert")[len(alerts) :]:
                    alerts.append(time.time() - datetime.fromisoformat(alert.end_time).timestamp())
                time.sleep(0.01)
        named, end = footage.named(watching.events), watching.events[-1]
        waits = f"{np.median(alerts):.2f} / {max(alerts):.2f}" if alerts else ""
        rows.append(
            [
                f"{speed:.1f}×",
                f"{len(named & people)} of {len(people)}",
                len(named - people),
                f"{end.dropped_frames} of {end.dropped_frames + end.frames}",
                delays.thirds(),
                waits,
            ]
        )
    table(rows)


def many(args, scratch):
    """Mostly quiet 1080p cameras that all start, sweep and see someone at the same moments."""
    with (
        MediaServer(scratch) as server,
        Publisher(server.url(), clips.quiet_1080p()),
        Watching(
            *(f"{server.url()}?camera={n}" for n in range(args.cameras)), watchlist=args.watchlist, models=args.models
        ) as watching,
    ):
        watching.seen(args.cameras, state="opened")
        began_s = time.process_time()
        time.sleep(WATCHED_S)
        cores = (time.process_time() - began_s) / WATCHED_S
    ends = [event for event in footage.of_kind(watching.events, "source") if event.state == "ended"]
    dropped, read = sum(end.dropped_frames for end in ends), sum(end.frames for end in ends)
    named = sum(track.person is not None for track in footage.of_kind(watching.events, "track"))
    table(
        [
            ["Cameras", "Cores in use", "Frames dropped", "Passes named"],
            [args.cameras, f"{cores:.2f}", f"{dropped} of {dropped + read}", f"{named} of {2 * args.cameras}"],
        ]
    )


def soak(args, scratch):
    images = footage.both()[:20] + footage.empty(10)
    videos = [
        footage.write(
            scratch / f"{zoom}.mp4",
            [cv2.resize(image, None, fx=zoom, fy=zoom) for image in images],
            options={"bf": "0", "g": "10"},
        )
        for zoom in (1, 1.25)
    ]
    lines, rng, samples = scratch / "events.jsonl", random.Random(0), []

    def events(kind):
        text = lines.read_text() if lines.exists() else ""
        return [event for line in text.split("\n")[:-1] if (event := json.loads(line))["event"] == kind]

    def connections(camera):
        return sum(
            event["source"].endswith(f"cam{camera}") and event["state"] in ("opened", "returned")
            for event in events("source")
        )

    with ExitStack() as stack:
        server, broker, hook = (
            stack.enter_context(each) for each in (MediaServer(scratch), Broker(scratch, persistent=True), Web())
        )
        publishers = [stack.enter_context(Publisher(server.url(f"cam{n}"), videos[0])) for n in range(4)]
        relays = [stack.enter_context(Relay(server.port)) for _ in range(4)]
        # A lasting session, so that the broker keeps what comes while this listener is away.
        listen = [
            "mosquitto_sub",
            "-h",
            "127.0.0.1",
            "-p",
            str(broker.port),
            "-c",
            "-i",
            "soak",
            "-q",
            "1",
            "-t",
            "streamface/alert",
        ]
        listener = subprocess.Popen(listen, stdout=stack.enter_context((scratch / "heard").open("w")))
        urls = [f"rtsp://127.0.0.1:{relay.port}/cam{n}" for n, relay in enumerate(relays)]
        outputs = [
            "--jsonl",
            lines,
            "--store",
            scratch / "store",
            "--mqtt",
            f"mqtt://127.0.0.1:{broker.port}",
            "--webhook",
            hook.url,
        ]
        job = footage.command(
            "watch",
            *urls,
            "--watchlist",
            footage.GALLERY,
            "--models",
            args.models,
            "--min-face",
            16,
            "--timeout",
            1.5,
            "--cooldown",
            0,
            *outputs,
        )
        process = psutil.Popen(job, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        stack.callback(lambda: [each.kill() for each in (listener, process) if each.poll() is None])
        eventually(lambda: all(map(connections, range(4))))
        stack.push(lambda failure, *_: failure and print(*events("source")[-12:], sep="\n"))
        faults = 0
        while faults < args.faults:
            before, is_broker_down = [connections(n) for n in range(4)], rng.random() < 0.2
            if is_broker_down:
                broker.stop(gently=True)
                hook.status, faults = 503, faults + 1
            if rng.random() < 0.15:
                server.stop()
                server.start()
            else:
                for relay, publisher in zip(relays, publishers, strict=True):
                    kind = rng.choice(["stall", "reset", "resolution"])
                    relay.is_stalled = kind == "stall"
                    publisher.video = videos[publisher.video == videos[0]] if kind == "resolution" else publisher.video
                    relay.reset() if kind == "reset" else None
            faults += 4
            for relay, accepted in [(relay, relay.accepted) for relay in relays if relay.is_stalled]:
                eventually(lambda: relay.accepted > accepted)  # noqa: B023
                relay.is_stalled = False
            eventually(lambda: all(connections(n) > count for n, count in enumerate(before)))  # noqa: B023
            if is_broker_down:
                broker.start()
                hook.status = 200
            time.sleep(1)
            samples.append((process.memory_info().rss / 2**20, process.num_threads(), process.num_fds()))
        process.send_signal(signal.SIGTERM)
        process.wait()
        time.sleep(3)
    made, heard = (
        {(each["source"], each["track"], each["person"]) for each in alerts}
        for alerts in (events("alert"), map(json.loads, (scratch / "heard").read_text().splitlines()))
    )
    posted = {(post["source"], post["track"], post["person"]) for post in hook.posts if post["event"] == "alert"}
    print(
        f"{faults} faults, after each of which every camera returned. Of {len(made)} alerts, MQTT lost "
        f"{len(made - heard)} and the webhook {len(made - posted)}.\n"
    )
    table(
        [
            ["Quarter", "Memory, MB", "Threads", "Open files"],
            *([n, *np.median(part, 0).round().astype(int)] for n, part in enumerate(np.array_split(samples, 4), 1)),
        ]
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    runs = {"keeping-up": keeping_up, "many": many, "soak": soak}
    parser.add_argument("what", choices=runs)
    parser.add_argument("video", type=Path, nargs="?", default=footage.SAMPLE)
    parser.add_argument("watchlist", type=Path, nargs="?", default=footage.GALLERY)
    parser.add_argument("--models", default="builtin")
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--cameras", type=int, default=4)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        runs[args.what](args, Path(scratch))


if __name__ == "__main__":
    main()
