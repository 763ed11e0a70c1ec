"""What a watch says at its end: the counts, and what they hint about footage that was read wrongly."""

from collections import Counter
from collections.abc import Iterator

from streamface.events import Event, SourceEvent, TrackEvent
from streamface.sinks.wording import counted, searched_for

LARGE_PX = 24
"""Most faces this wide get a verdict, unless they lie on their side or upside down."""
FLEETING_S, SMOOTH_FRAMES_PER_S = 0.1, 8
"""In smooth video few faces come and go so quickly, unless it was speeded up."""
FEWEST_FOR_HINT = 3


class Summary:
    def __init__(self) -> None:
        self._verdicts: Counter[str] = Counter()
        self._named: Counter[str] = Counter()
        self._large: Counter[str] = Counter()
        self._tracks: Counter[str] = Counter()
        self._fleeting: Counter[str] = Counter()
        self._smooth: list[str] = []
        self._frames = self._sources = 0

    def add(self, event: Event) -> None:
        if isinstance(event, TrackEvent):
            self._verdicts[event.verdict] += 1
            self._large[event.verdict] += event.face_px >= LARGE_PX
            self._named.update([event.person] if event.person else [])
            self._tracks[event.source] += 1
            self._fleeting[event.source] += event.end_s - event.start_s < FLEETING_S
        elif isinstance(event, SourceEvent) and event.state in ("ended", "failed"):
            self._frames, self._sources = self._frames + event.frames, self._sources + (event.state == "ended")
            if event.duration_s and event.frames > SMOOTH_FRAMES_PER_S * event.duration_s:
                self._smooth.append(event.source)

    def lines(self, seconds: float, min_face: float) -> Iterator[str]:
        if not self._sources:
            return
        work, verdicts = f"{counted(self._frames, 'frame')} in {seconds:.1f} s", self._verdicts
        if verdicts:
            yield (
                f"{counted(verdicts.total(), 'track')}: {counted(verdicts['match'], 'match', 'matches')}, "
                f"{verdicts['unknown']} unknown, {verdicts['inconclusive']} inconclusive ({work})."
            )
        elif self._frames:
            yield f"No faces found in {work}. {searched_for(min_face)}"
        else:
            yield "No frame was read, so nothing was searched."
        if self._named:
            names = ", ".join(
                name + (f" ({count} times)" if count > 1 else "") for name, count in sorted(self._named.items())
            )
            yield f"Named: {names}. A match is a lead: have a person check it."

    def hints(self) -> Iterator[str]:
        if self._large["inconclusive"] >= max(FEWEST_FOR_HINT, 0.9 * self._large.total()):
            yield "Even large faces were inconclusive. If the picture is not upright, give --rotate."
        for name in self._smooth:
            if self._fleeting[name] >= max(FEWEST_FOR_HINT, self._tracks[name] / 2):
                yield f"Most faces in {name} were gone at once. If it is a time-lapse, give --frame-rate."
                return
