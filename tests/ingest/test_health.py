import numpy as np
import pytest

from streamface.ingest.health import Counts, Health

WELL, BLIND, SPOTTY, BLIP, SLOW = (15, 0, 0), (0, 0, 0), (5, 10, 0), (14, 1, 0), (15, 0, 4)


@pytest.mark.parametrize(
    ("seconds", "told"),
    [
        ([WELL] * 40, {}),
        ([BLIP] * 40, {}),
        ([BLIND] * 20, {10: "damaged", 20: "damaged"}),
        ([SPOTTY] * 10 + [WELL] * 30, {10: "damaged", 20: "recovered"}),
        ([WELL, SLOW] + [WELL] * 30, {2: "behind", 12: "recovered"}),
        ([SLOW] * 25, {1: "behind", 11: "behind", 21: "behind"}),
    ],
)
def test_lost_frames_are_told_of_now_and_then_and_so_is_the_end_of_it(seconds, told):
    """Each second brings so many whole, damaged and dropped frames."""
    health, totals = Health(0, Counts(0, 0, 0)), np.cumsum(seconds, axis=0).tolist()
    news = {time_s: health.news(time_s, Counts(*counts)) for time_s, counts in enumerate(totals, 1)}
    assert {time_s: each[0] for time_s, each in news.items() if each} == told
