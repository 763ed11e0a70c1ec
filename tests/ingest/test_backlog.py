import itertools

from hypothesis import given, settings
from hypothesis import strategies as st

from streamface.ingest.backlog import Backlog


def test_a_full_backlog_drops_only_what_it_may():
    backlog = Backlog(60, 4, lambda item: isinstance(item, int))
    for item in (0, "notice", 1, 2, 3, 4):
        backlog.put(item)
    backlog.close()
    assert (list(backlog), backlog.dropped) == (["notice", 3, 4], 3)


def test_a_notice_takes_no_place_in_the_run_that_is_spared():
    backlog = Backlog(60, 6, lambda item: isinstance(item, int), 3)
    for item in (0, "notice", *range(1, 7)):
        backlog.put(item)
    backlog.close()
    assert list(backlog) == [0, "notice", 1, 2, 5, 6]


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.integers(0, 40), min_size=1, max_size=60))
def test_however_items_come_a_backlog_stays_short_and_gives_whole_runs(bursts):
    backlog, numbers, taken = Backlog(60, 8, lambda _: True, 5), itertools.count(), []
    reader = iter(backlog)
    for burst in bursts:
        for number in itertools.islice(numbers, burst):
            backlog.put(number)
        assert len(backlog) <= 8
        if len(backlog):
            taken.append(next(reader))
    backlog.close()
    taken += reader
    runs = [len(list(run)) for _, run in itertools.groupby(enumerate(taken), lambda each: each[1] - each[0])]
    assert taken == sorted(set(taken))
    assert len(taken) + backlog.dropped == sum(bursts)
    assert all(length >= 5 for length in runs[:-1])
