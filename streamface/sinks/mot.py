"""The MOTChallenge format: `frame,id,left,top,width,height,confidence,-1,-1,-1`, counting frames and pixels from 1."""

import numpy as np

from streamface.events import Event, TrackEvent
from streamface.sinks.lines import TextFile
from streamface.sinks.sink import Run


class MotSink:
    def __init__(self, run: Run) -> None:
        assert run.settings.mot
        self._file = TextFile(run.settings.mot, append=False)
        self._rows = [np.zeros((0, 6))]
        self.close = self._file.close

    def write(self, event: Event) -> None:
        if isinstance(event, TrackEvent) and event.path is not None:
            self._rows.append(
                np.c_[event.path[:, 0], np.full(len(event.path), event.track), event.path[:, 2:]] + (1, 0, 1, 1, 0, 0)
            )

    def finish(self) -> None:
        rows = np.concatenate(self._rows)
        rows = rows[np.lexsort((rows[:, 1], rows[:, 0]))]
        for first in range(0, len(rows), 10_000):
            self._file.write(
                "".join(
                    "{:.0f},{:.0f},{:.1f},{:.1f},{:.1f},{:.1f},1,-1,-1,-1\n".format(*row)
                    for row in rows[first : first + 10_000]
                )
            )
        self._file.finish()
