"""Tells when a connected camera's frames are being lost, and when that is over."""

from typing import NamedTuple

from streamface.events import State

EVERY_S = 10.0
DAMAGED_SHARE = 0.2


class Counts(NamedTuple):
    """Frames so far. Those that were dropped may be among the whole ones too."""

    whole: int
    damaged: int
    dropped: int


class Health:
    """Judges spells of `EVERY_S`, from `now_s` on. A camera that was well is called behind at once."""

    def __init__(self, now_s: float, counts: Counts) -> None:
        self._since_s, self._before, self._was_well = now_s, counts, True

    def news(self, now_s: float, counts: Counts) -> tuple[State, str | None] | None:
        whole, damaged, dropped = (now - before for now, before in zip(counts, self._before, strict=True))
        spell_s, was_well = now_s - self._since_s, self._was_well
        is_over = spell_s >= EVERY_S
        if not is_over and not (dropped and was_well):
            return None
        self._since_s, self._before, self._was_well = now_s, counts, False
        if is_over and (not whole or damaged > DAMAGED_SHARE * (whole + damaged)):
            lost = f"{damaged} of {whole + damaged} frames came damaged" if whole else "no frame came whole"
            advice = "check the camera's network and its keyframe interval"
            return "damaged", f"{lost} in the last {spell_s:.0f} s, so people may be missed; {advice}"
        if dropped:
            return "behind", f"frames come faster than they are processed: {counts.dropped} dropped so far"
        self._was_well = True
        return None if was_well else ("recovered", None)
