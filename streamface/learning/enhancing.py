"""`streamface enhance`: for each track, the camera's own pixels beside every reconstructor's result."""

import threading
from collections.abc import Iterator
from pathlib import Path
from weakref import WeakKeyDictionary

import cv2
import numpy as np

from streamface import geometry
from streamface.errors import SourceError, UsageError
from streamface.events import Observer, SourceEvent
from streamface.files import Draft, writing
from streamface.ingest.recordings import Recording
from streamface.ingest.sources import Source, find_sources
from streamface.matching.evidence import Aspect
from streamface.matching.passes import Pass, Passes
from streamface.pipeline import Kit, glimpses_in, heed
from streamface.reconstruction import RECONSTRUCTORS, uses_face_prior
from streamface.reconstruction.imaging import View
from streamface.settings import Camera
from streamface.sinks.labels import label
from streamface.sinks.pictures import png
from streamface.sinks.wording import clock, counted
from streamface.tracking.windows import Patch

TILE, CAPTION, GAP = 224, 22, 6
DARK, AMBER = (40, 36, 32), (10, 100, 170)


def save_sheets(place: str, out: Path, kit: Kit, observer: Observer) -> Iterator[Path]:
    sources = find_sources([Camera(url=place)], kit.settings)
    if not all(isinstance(source.feed, Recording) for source in sources):
        raise UsageError("enhance needs a recording, not a live camera")
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"cannot make the folder {out}: {error.strerror}") from error
    Draft(out / "sheet.png").discard()
    failure = None
    for index, source in enumerate(sources, 1):
        stem = Path(source.name).stem if len(sources) == 1 else f"{index:03}-{Path(source.name).stem}"
        try:
            for number, (views, patch) in enumerate(_best_windows(source, kit, observer), 1):
                path = out / f"{stem}-track{number:03}.png"
                with Draft(path) as draft, writing(path):
                    draft.write_bytes(png(sheet(views, patch, kit)))
                yield path
        except SourceError as error:
            failure = error
            if len(sources) > 1:
                observer.warn(str(error))
    if failure:
        raise failure


def _best_windows(source: Source, kit: Kit, observer: Observer) -> Iterator[tuple[list[View], Patch]]:
    """One for each pass, and not for each of the tracker's tracks, which can slip from one person to another."""
    passes, best = Passes(), WeakKeyDictionary[Pass, tuple[float, list[View], Patch]]()
    duration_s, reconstructor = None, RECONSTRUCTORS["shift-add"](kit.linear.prior, kit.settings.constraint)
    for step, seen in glimpses_in(source, kit, reconstructor, threading.Event()):
        if isinstance(step, SourceEvent):
            heed(step, observer)
            duration_s = step.duration_s
            continue
        observer.step(source.name, step.time_s, duration_s)
        passes.advance(step)
        for window, views, glimpse in seen:
            weight = Aspect(glimpse).weight
            for one in passes.add(window, glimpse):
                if one not in best or weight > best[one][0]:
                    best[one] = weight, views, window.middle
        yield from (best[one][1:] for one in passes.conclude(step))
    observer.step(source.name, 1, 1)


def sheet(views: list[View], patch: Patch, kit: Kit) -> np.ndarray:
    to_image = geometry.compose(views[0].pose, geometry.grid(TILE))
    tiles = [("camera pixels", DARK, geometry.sample(views[0].image, to_image, TILE, enlarging=cv2.INTER_NEAREST))]
    for name, make in RECONSTRUCTORS.items():
        face = cv2.resize(
            make(kit.linear.prior, kit.settings.constraint)(views), (TILE, TILE), interpolation=cv2.INTER_CUBIC
        )
        tiles.append((f"{name} (ESTIMATE)", AMBER, face) if uses_face_prior(name) else (name, DARK, face))
    step_x, step_y = TILE + GAP, TILE + CAPTION + GAP
    page = np.full((-(-len(tiles) // 3) * step_y + 2 * (CAPTION + GAP), 3 * step_x + GAP, 3), DARK, np.uint8)

    def put(picture: np.ndarray, x: int, y: int) -> None:
        picture = picture[:, : page.shape[1] - x]
        page[y : y + len(picture), x : x + picture.shape[1]] = picture.clip(0, 255)

    put(
        label(
            f"{clock(patch.time_s)}: a face {patch.box_xywh[2]:.0f} px wide, from {counted(len(views), 'frame')}",
            CAPTION,
            DARK,
        ),
        GAP,
        GAP // 2,
    )
    for index, (caption, colour, picture) in enumerate(tiles):
        x, y = GAP + index % 3 * step_x, CAPTION + GAP + index // 3 * step_y
        put(picture, x, y)
        put(label(caption, CAPTION, colour), x, y + TILE)
    put(
        label("An ESTIMATE uses a face prior, and can show detail that the camera never saw.", CAPTION, DARK),
        GAP,
        len(page) - CAPTION - GAP // 2,
    )
    return page
