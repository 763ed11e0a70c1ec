import os
import signal
import threading

import pytest
import trustme
from distributed import Client, LocalCluster, Security
from loky import ProcessPoolExecutor

import streamface
from streamface.running.workers import scan_part
from tests import footage
from tests.footage import EILEEN, GALLERY, GRACE, tracks
from tests.servers import Watching, eventually, free_port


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


def test_a_lost_local_workers_part_is_done_again(recording, expected, monkeypatch):
    submit, notes, killed = ProcessPoolExecutor.submit, footage.Notes(), threading.Lock()

    pools = set()

    def submit_and_kill(pool, *arguments):
        future = submit(pool, *arguments)
        pools.add(pool)
        if arguments[0] is scan_part and killed.acquire(blocking=False):
            os.kill(next(iter(pool._processes)), signal.SIGKILL)
        return future

    monkeypatch.setattr(ProcessPoolExecutor, "submit", submit_and_kill)
    assert passes(tracks(recording, workers=2, observer=notes)) == expected
    assert "done again" in notes.warnings[0]
    assert len(pools) == 2


def test_a_dask_cluster_with_tls_that_loses_a_worker_finds_the_same_passes(tmp_path, recording, expected):
    authority, trusted, own = trustme.CA(), str(tmp_path / "ca.pem"), str(tmp_path / "node.pem")
    authority.cert_pem.write_to_path(trusted)
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(own)
    roles = {f"tls_{role}_cert": own for role in ("client", "scheduler", "worker")}
    security = Security(tls_ca_file=trusted, require_encryption=True, **roles)
    options = {"host": "127.0.0.1", "protocol": "tls://", "security": security, "dashboard_address": None}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster, Client(cluster) as client:
        address, victim = next(iter(client.run(os.getpid).items()))
        tls = {"ca_file": trusted, "cert_file": own}
        with Watching(recording, watchlist=GALLERY, scheduler=cluster.scheduler_address, tls=tls) as watching:
            eventually(lambda: client.processing()[address])
            os.kill(victim, signal.SIGKILL)
            watching.seen(state="ended")
    assert passes(footage.of_kind(watching.events, "track")) == expected


def test_a_scheduler_that_is_not_there_is_named(recording):
    with pytest.raises(streamface.UsageError, match="cannot reach the Dask scheduler"):
        tracks(recording, scheduler=f"tcp://127.0.0.1:{free_port()}", timeout=0.5)
