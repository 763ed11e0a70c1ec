import os
import signal

import psutil
import pytest

import streamface
from tests import footage
from tests.footage import BOTH, EILEEN, GALLERY, GRACE, tracks


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    """Thirty seconds, cut every five: passes of six seconds lie across several of the cuts."""
    walk = footage.film(lambda t: [(EILEEN, 30 + 0.4 * t, 60, 24), (GRACE, 160 - 0.4 * t, 66, 24)], 90)
    return footage.write(
        tmp_path_factory.mktemp("archive") / "a.mp4", (footage.empty(30) + walk + footage.empty(30)) * 3
    )


def passes(found):
    return sorted((track.person, track.start_s, track.end_s) for track in found)


@pytest.fixture(scope="module")
def expected(recording):
    found = passes(tracks(recording))
    assert [person for person, _, _ in found] == [EILEEN] * 3 + [GRACE] * 3
    return found


def test_workers_find_the_same_passes_and_a_bad_file_stops_nothing(tmp_path, recording, expected):
    (tmp_path / "bad.mp4").write_text("no")
    events = []
    with pytest.raises(streamface.SourceError, match=r"bad\.mp4"):
        events.extend(streamface.watch(tmp_path, recording, watchlist=GALLERY, workers=2))
    assert passes(footage.of_kind(events, "track")) == expected
    assert events[-1].frames == 450


def test_a_lost_local_workers_part_is_done_again(recording, expected):
    found, notes = [], footage.Notes()
    for event in streamface.watch(recording, watchlist=GALLERY, workers=2, observer=notes):
        if event.event == "source" and event.state == "opened":
            next(child for child in psutil.Process().children() if "LokyProcess" in " ".join(child.cmdline())).kill()
        found += footage.of_kind([event], "track")
    assert passes(found) == expected
    assert "done again" in notes.warnings[0]


def test_a_dask_cluster_that_loses_a_worker_finds_the_same_passes(recording, expected):
    from distributed import Client, LocalCluster

    with (
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster,
        Client(cluster) as client,
    ):
        victim, found = next(iter(client.run(os.getpid).values())), []
        for event in streamface.watch(recording, watchlist=GALLERY, scheduler=cluster.scheduler_address):
            if event.event == "source" and event.state == "opened":
                os.kill(victim, signal.SIGKILL)
            found += footage.of_kind([event], "track")
    assert passes(found) == expected
    assert footage.named(found) == BOTH


def test_a_scheduler_that_is_not_there_is_named(recording):
    from tests.servers import free_port

    with pytest.raises(streamface.UsageError, match="cannot reach the Dask scheduler"):
        tracks(recording, scheduler=f"tcp://127.0.0.1:{free_port()}", timeout=0.5)
