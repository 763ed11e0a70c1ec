"""Real servers on loopback: MediaMTX, Mosquitto, a publishing camera, a webhook receiver and a relay that can fail."""

import json
import os
import shutil
import socket
import struct
import subprocess
import threading
import time
from contextlib import suppress
from fractions import Fraction
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import av
import pytest

import streamface


def program(name):
    found = shutil.which(name, path=os.environ["PATH"] + os.pathsep + "/usr/sbin")
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return value


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Server:
    """A program that can be stopped and started again on the same port."""

    def start(self):
        self.process = subprocess.Popen(
            self.command, cwd=self.folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        eventually(lambda: self.process.poll() is not None or is_listening(self.port))
        assert self.process.poll() is None, f"{self.command} did not start"
        return self

    def stop(self, *_, gently=False):
        self.process.terminate() if gently else self.process.kill()
        self.process.wait()

    __enter__, __exit__ = start, stop


class MediaServer(Server):
    def __init__(self, folder, *, password=None, certificate=None):
        self.folder, self.port = folder, free_port()
        reader = {"user": "viewer", "pass": password} if password else {"user": "any"}
        settings = {
            "logLevel": "error",
            "rtspAddress": f"127.0.0.1:{self.port}",
            "rtspTransports": ["tcp"],
            "rtspAuthMethods": ["basic"] if (password or "").startswith("sha256:") else ["digest"],
            "authInternalUsers": [
                {"user": "any", "permissions": [{"action": "publish"}]},
                reader | {"permissions": [{"action": "read"}]},
            ],
            "paths": {"all_others": None},
        } | dict.fromkeys(["rtmp", "hls", "webrtc", "srt"], False)
        if certificate:
            self.tls_port = free_port()
            settings |= {
                "rtspEncryption": "optional",
                "rtspsAddress": f"127.0.0.1:{self.tls_port}",
                "rtspServerCert": str(certificate),
                "rtspServerKey": str(certificate),
            }
        (folder / "mediamtx.yml").write_text(json.dumps(settings))
        self.command = [program("mediamtx"), "mediamtx.yml"]

    def url(self, path="cam", login=""):
        return f"rtsp://{login}127.0.0.1:{self.port}/{path}"


class Broker(Server):
    def __init__(self, folder, *, password=None, certificate=None, persistent=False):
        self.folder, self.port = folder, free_port()
        lines = [f"listener {self.port} 127.0.0.1", f"allow_anonymous {str(not password).lower()}", "user root"]
        lines += ["persistence true"] * persistent
        if password:
            subprocess.run([program("mosquitto_passwd"), "-c", "-b", folder / "logins", "house", password], check=True)
            lines.append(f"password_file {folder / 'logins'}")
        if certificate:
            lines += [f"certfile {certificate}", f"keyfile {certificate}"]
        (folder / "mosquitto.conf").write_text("\n".join(lines) + "\n")
        self.command = [program("mosquitto"), "-c", "mosquitto.conf"]


class Background:
    def __enter__(self):
        self.over = threading.Event()
        self.thread = threading.Thread(target=self.run, daemon=True)
        self.thread.start()
        return self

    def __exit__(self, *_):
        self.over.set()
        self.thread.join()


class Publisher(Background):
    """Plays `video` to a server, round and round, and comes back whenever it is cut off. The video can be swapped."""

    def __init__(self, url, video, speed=1.0):
        self.url, self.video, self.speed = url, video, speed

    def run(self):
        while not self.over.is_set():
            with suppress(av.FFmpegError, OSError):
                self._play(self.video)
            self.over.wait(0.1)

    def _play(self, video):
        with (
            av.open(str(video)) as source,
            av.open(self.url, "w", "rtsp", options={"rtsp_transport": "tcp", "timeout": "2000000"}) as out,
        ):
            packets = [(bytes(packet), packet.is_keyframe) for packet in source.demux(video=0) if packet.size]
            stream, rate = out.add_stream_from_template(source.streams.video[0]), source.streams.video[0].average_rate
            self.began, index = time.monotonic(), 0
            while video == self.video and not self.over.wait(self.began + index / rate / self.speed - time.monotonic()):
                packet = av.Packet(packets[index % len(packets)][0])
                packet.is_keyframe = packets[index % len(packets)][1]
                packet.stream, packet.time_base, packet.pts, packet.dts = stream, 1 / Fraction(rate), index, index
                out.mux(packet)
                index += 1


class Relay(Background):
    """Passes connections on to a port, until it is told to stall or to reset them."""

    def __init__(self, port):
        self.listener, self.target = socket.create_server(("127.0.0.1", 0)), port
        self.port, self.is_stalled, self.accepted, self.open = self.listener.getsockname()[1], False, 0, set()

    def run(self):
        self.listener.settimeout(0.1)
        with self.listener:
            while not self.over.is_set():
                with suppress(OSError):
                    near = self.listener.accept()[0]
                    self.accepted += 1
                    far = socket.create_connection(("127.0.0.1", self.target))
                    self.open.add(near)
                    for ends in ((near, far), (far, near)):
                        threading.Thread(target=self._pump, args=ends, daemon=True).start()
        self.reset()

    def _pump(self, source, target):
        with suppress(OSError), source:
            while data := source.recv(65536):
                if not self.is_stalled:
                    target.sendall(data)
        self.open.discard(source)
        with suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)

    def reset(self):
        for near in list(self.open):
            with suppress(OSError):
                near.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                near.shutdown(socket.SHUT_RD)


class Web(Background):
    """Serves `files`, and records what is posted while `status` is 200."""

    def __init__(self, files=None, tls=None):
        self.files, self.posts, self.requests, self.status = files or {}, [], [], 200
        web = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body, status = self.rfile.read(int(self.headers["Content-Length"])), web.status
                web.requests.append(self)
                web.posts += [json.loads(body)] * (status == 200)
                self.send_response(status)
                self.end_headers()

            def do_GET(self):
                web.requests.append(self)
                body = web.files.get(self.path.split("?")[0].rpartition("/")[2])
                self.send_response(404 if body is None else web.status)
                for name, value in {
                    "Content-Length": len(body or b""),
                    "ETag": '"tag"',
                    "X-Repo-Commit": "0" * 40,
                }.items():
                    self.send_header(name, value)
                self.end_headers()
                with suppress(OSError):
                    self.wfile.write(body if body and self.command == "GET" else b"")

            do_HEAD = do_GET

            def log_message(self, *_):
                pass

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if tls:
            self.server.socket = tls.wrap_socket(self.server.socket, server_side=True)
        self.server.timeout, self.url = 0.1, f"http{'s' * bool(tls)}://127.0.0.1:{self.server.server_port}"

    def run(self):
        with self.server:
            while not self.over.is_set():
                self.server.handle_request()


class Watching(Background):
    """`streamface.watch` in a thread, with its events so far."""

    def __init__(self, *sources, **options):
        self.sources, self.options, self.events, self.failure = sources, options, [], None

    def run(self):
        try:
            for event in streamface.watch(*self.sources, stop=self.over, **self.options):
                self.events.append(event)
        except Exception as error:
            self.failure = error

    def seen(self, count=1, **wanted):
        def found():
            if self.failure:
                raise self.failure
            events = [
                event
                for event in self.events
                if all(getattr(event, name, None) == value for name, value in wanted.items())
            ]
            return events[count - 1] if len(events) >= count else None

        return eventually(found)
