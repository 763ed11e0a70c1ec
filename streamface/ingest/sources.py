"""Works out what each thing that the user named is: a camera, a file or a folder of files."""

import math
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from streamface import passwords
from streamface.errors import UsageError
from streamface.files import check_reachable
from streamface.ingest.live import LiveStream
from streamface.ingest.recordings import Recording
from streamface.ingest.shapes import Shape
from streamface.settings import Camera, Settings

SCHEMES = ("rtsp", "rtsps", "http", "https")
_CLUTTER = {
    *("thumbs.db", "desktop.ini", "$recycle.bin", "system volume information"),  # Windows
    *("__macosx", "lost+found"),
    *("@eadir", "#recycle", "#snapshot", "@recycle", "@recently-snapshot"),  # Synology and QNAP
}
_SIDECARS = {
    ".json",
    ".jsonl",
    ".toml",
    ".xml",
    ".log",
    ".ini",
    ".db",
    ".idx",
    ".pdf",
    ".md",
    ".txt",
    ".srt",
    ".xmp",
    ".csv",
    ".html",
    ".py",
}


@dataclass(frozen=True)
class Source:
    feed: Recording | LiveStream
    camera: Camera

    @property
    def name(self) -> str:
        return self.feed.name

    @property
    def is_still(self) -> bool:
        return isinstance(self.feed, Recording) and self.feed.is_still


def readable(name: str) -> str:
    """A file's name as text: composed Unicode, with a stand-in for any byte that is no character."""
    return unicodedata.normalize("NFC", name.encode(errors="surrogateescape").decode(errors="replace"))


def is_clutter(path: Path) -> bool:
    """Whether this is something that a system leaves in folders by itself."""
    return path.name.startswith(".") or path.name.lower() in _CLUTTER


def entries_of(folder: Path) -> list[Path]:
    """By name, and without clutter."""
    try:
        entries = sorted(folder.iterdir(), key=lambda path: path.name)  # whole paths are slow to compare
    except OSError as error:
        raise UsageError(f"cannot read the folder {folder}: {error.strerror}") from None
    return [path for path in entries if not is_clutter(path)]


def files_in(folder: Path, skip: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """The files in a folder and below it, by name, without clutter or pipes, and never twice round a link."""
    for path in entries_of(folder):
        if path.is_file() or not path.exists():  # whoever reads a broken link will report it
            yield path
        elif path.is_dir() and path.resolve() not in skip:
            yield from files_in(path, skip | {folder.resolve()})


def find_sources(cameras: list[Camera], settings: Settings) -> list[Source]:
    if not cameras:
        raise UsageError("name a recording, a folder or a camera to watch, here or under [[cameras]] in --pipeline")
    found: dict[str, Source] = {}
    videos: set[tuple[Path, int | None]] = set()
    for camera in cameras:
        for feed in _feeds(camera, settings):
            if isinstance(feed, Recording) and (feed.path, feed.video) in videos:
                continue
            if feed.name in found:
                raise UsageError(f"two sources are called {feed.name}: give each a name under [[cameras]]")
            videos |= {(feed.path, feed.video)} if isinstance(feed, Recording) else set()
            found[feed.name] = Source(feed, camera)
    sources = list(found.values())
    has_cameras = len(videos) < len(sources)
    if settings.start_time and (has_cameras or len({path for path, _ in videos}) > 1):
        raise UsageError("--start-time is for one file only")
    if (settings.from_s or settings.to_s or settings.frame_rate) and has_cameras:
        raise UsageError("--from, --to and --frame-rate are for recordings, not live cameras")
    return sources


def _feeds(camera: Camera, settings: Settings) -> list[Recording] | list[LiveStream]:
    url, ca_file = camera.url, camera.ca_file or settings.ca_file
    shape = Shape(camera.aspect or settings.aspect, settings.rotate if camera.rotate is None else camera.rotate)
    if re.fullmatch(r"webcam(:.+)?|/dev/(video\d+|v4l/.+)", url):
        device = url.removeprefix("webcam").removeprefix(":") or "0"
        return [LiveStream(camera.name or url, f"webcam:{device}", settings.timeout, shape=shape)]
    if scheme := re.match(r"\s*(\w+)://", url):
        if scheme[1].lower() not in SCHEMES:
            raise UsageError(f"cannot watch a {scheme[1]}:// URL: use {', '.join(SCHEMES)}, or a file's path")
        if ca_file and not ca_file.is_file():
            check_reachable(ca_file)
            raise UsageError(f"there is no certificate file {ca_file}")
        url = passwords.encoded(url)
        return [LiveStream(camera.name or passwords.hide(url), url, settings.timeout, ca_file, camera.transport, shape)]
    return _recordings(camera, settings, shape)


def _recordings(camera: Camera, settings: Settings, shape: Shape) -> list[Recording]:
    path, video = Path(camera.url), None
    if camera.url == "-" or path.is_fifo():
        raise UsageError(f"cannot watch {camera.url}, which is a pipe: give a file, or a camera's URL")
    if not path.exists() and (numbered := re.fullmatch(r"(.+)#([1-9]\d*)", camera.url)):
        path, video = Path(numbered[1]), int(numbered[2])
    if path.is_dir():
        ours = frozenset(folder.resolve() for folder in (settings.watchlist, settings.store) if folder)
        named = {
            str(Path(camera.name or path) / file.relative_to(path)): file
            for file in files_in(path, ours)
            if file.suffix.lower() not in _SIDECARS
        }
        if not named:
            raise UsageError(f"the folder {path} holds no recordings or photos")
    else:
        named = {camera.name or (camera.url if path.exists() else passwords.hide(camera.url)): path}
    stretch = settings.from_s or 0.0, settings.to_s or math.inf
    files = [
        Recording(readable(name), file.resolve(), *stretch, settings.start_time, shape, video, settings.frame_rate)
        for name, file in named.items()
    ]
    return files if video else [each for file in files for each in file.each_video()]
