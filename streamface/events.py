"""What a watch reports. `Event.as_dict` is the JSON line that the docs describe."""

from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

if TYPE_CHECKING:
    import numpy as np

Verdict = Literal["match", "unknown", "inconclusive"]
State = Literal["opened", "dropped", "returned", "behind", "damaged", "recovered", "ended", "failed"]
Box = tuple[float, float, float, float]
UNLISTED = {"in_line": False}


@dataclass(frozen=True)
class Candidate:
    person: str
    score: float


@dataclass(frozen=True)
class Place:
    """A face's box (x, y, width, height) at one time."""

    time_s: float
    box: Box


class Framing(NamedTuple):
    """The box of the face in a photo that is read at `max_side`, and set upright by anticlockwise quarter `turns`."""

    x: float
    y: float
    width: float
    height: float
    turns: int
    max_side: int


@dataclass(frozen=True)
class Pictures:
    """BGR evidence: the camera's own best crops, our estimate of the face, and where the top candidate's photo is."""

    crops: tuple[np.ndarray, ...]
    reconstruction: np.ndarray
    enrolled_photo: Path | None = None
    enrolled_face: Framing | None = None


@dataclass(frozen=True, kw_only=True)
class Event:
    event: ClassVar[str]
    source: str

    def as_dict(self) -> dict[str, Any]:
        values = {each.name: getattr(self, each.name) for each in fields(self) if each.metadata.get("in_line", True)}
        return {"event": self.event} | {name: _plain(value) for name, value in values.items()}


def _plain(value: Any) -> Any:
    if isinstance(value, Candidate | Place):
        return {name: _plain(part) for name, part in asdict(value).items()}
    return [_plain(part) for part in value] if isinstance(value, tuple) else value


@dataclass(frozen=True, kw_only=True)
class Sighting(Event):
    """What is known of one pass of one person."""

    track: int
    start_s: float
    end_s: float
    verdict: Verdict
    person: str | None
    reason: str
    false_alarm_chance: float
    face_px: float
    candidates: tuple[Candidate, ...]
    best: Place
    last: Place
    start_time: str | None = None
    end_time: str | None = None
    pictures: Pictures | None = field(default=None, metadata=UNLISTED, repr=False, compare=False)

    @classmethod
    def fields_from(cls, line: dict[str, Any]) -> dict[str, Any]:
        """The arguments that make the event again from its JSON line."""
        values = {name: value for name, value in line.items() if name != "event"}
        places = {name: Place(line[name]["time_s"], tuple(line[name]["box"])) for name in ("best", "last")}
        return values | places | {"candidates": tuple(Candidate(**each) for each in line["candidates"])}

    def is_same_pass(self, other: Sighting) -> bool:
        """Whether two scans of one recording saw the same pass: it ended at one time and place."""
        (x, y, width, _), (other_x, other_y, _, _) = self.last.box, other.last.box
        return abs(self.end_s - other.end_s) <= 0.5 and abs(complex(x - other_x, y - other_y)) < 0.6 * width


@dataclass(frozen=True, kw_only=True)
class TrackEvent(Sighting):
    """The final word on a track. `path` has a row (frame, time_s, x, y, width, height) for each frame, if asked for."""

    event: ClassVar[str] = "track"
    path: np.ndarray | None = field(default=None, metadata=UNLISTED, repr=False, compare=False)


@dataclass(frozen=True, kw_only=True)
class AlertEvent(Sighting):
    """A track has become a match, perhaps while the person is still in view."""

    event: ClassVar[str] = "alert"


@dataclass(frozen=True, kw_only=True)
class RetractionEvent(Event):
    """The track's final verdict disagrees with its alert, which named `person`."""

    event: ClassVar[str] = "retraction"
    track: int
    person: str
    verdict: Verdict
    time_s: float


@dataclass(frozen=True, kw_only=True)
class SourceEvent(Event):
    """A source's state changed, or a camera is still losing frames. The counts are totals so far."""

    event: ClassVar[str] = "source"
    state: State
    message: str | None = None
    live: bool = False
    time: str | None = None
    duration_s: float | None = None
    frames: int = 0
    dropped_frames: int = 0
    damaged_frames: int = 0

    @property
    def is_down(self) -> bool:
        """Whether its frames have stopped, for now or for good."""
        return self.state in ("dropped", "ended", "failed")


@dataclass(frozen=True)
class Progress:
    """A source has been read up to `time_s`, and every track that began before `settled_s` has been reported."""

    source: str
    time_s: float
    settled_s: float


class Observer:
    """Hears what is not a result. Any method may be called from any thread; these do nothing."""

    def note(self, text: str) -> None:
        """Something worth knowing, such as the models in use."""

    def warn(self, text: str) -> None:
        """Something wrong that does not stop the work, such as a refused photo."""

    def step(self, task: str, done: float, total: float | None) -> None:
        """A task has come this far."""

    def read(self, progress: Progress) -> None:
        """A source has been read this far."""
