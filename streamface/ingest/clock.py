"""Gives frames times that run forward at a true pace, whatever their timestamps do."""

SHORTEST_STEP_S = 0.0015
"""Stamps this close stand still: a muxer parts equal ones by one tick, which may be a millisecond."""
SLACK_S, LONGEST_STALL_S, USUAL_PACE_S = 0.25, 10.0, 0.04


class Clock:
    """Seconds from the start, by the timestamps. Where those are missing or go back, time runs on at its last pace.

    Frames that were held up, and then stamped all at once, only fill the gap before them. Where stamps stand still
    for more frames than that, those are `paced`, `pace_s` apart.
    """

    def __init__(self, step_s: float, origin_s: float | None = None, pace_s: float = USUAL_PACE_S) -> None:
        self.step_s, self.pace_s = step_s, pace_s
        self.last_s: float | None = None
        self.origin_s = origin_s
        self.paced = 0
        self._room_s = SLACK_S

    def __call__(self, stamp_s: float | None) -> float:
        expected_s = 0.0 if self.last_s is None else self.last_s + self.step_s
        if stamp_s is None:
            self.last_s = expected_s
            return expected_s
        if self.origin_s is None:
            self.origin_s = stamp_s - expected_s
        time_s = stamp_s - self.origin_s
        if self.last_s is None:
            time_s = max(time_s, 0.0)
        elif time_s < self.last_s - 0.5:
            self.origin_s, time_s = stamp_s - expected_s, expected_s
        elif time_s > self.last_s + SHORTEST_STEP_S:
            step_s = time_s - self.last_s
            self.step_s = step_s if step_s < 1 else self.step_s
            self._room_s = max(self._room_s - self.pace_s, min(step_s + SLACK_S, LONGEST_STALL_S))
        elif self._room_s > 0:
            self._room_s, time_s = self._room_s - self.pace_s, self.last_s + 1e-3
        else:
            self.paced, time_s = self.paced + 1, self.last_s + self.pace_s
            self.origin_s = stamp_s - time_s
        self.last_s = time_s
        return time_s
