import hashlib
import json
import resource
import sqlite3
import subprocess
import zipfile
from contextlib import closing

import cv2
import numpy as np
import pytest

from streamface import UsageError
from streamface.errors import OutputError
from streamface.running.matchers import SHIPPED
from streamface.sinks.store.database import FILE_NAME, Database
from streamface.web.sightings import Sightings
from tests import footage
from tests.footage import BOTH, EILEEN, GALLERY, GRACE, run, watch


def rows(store, query):
    with closing(Database(store)) as database:
        return [tuple(row) for row in database.rows(query)]


@pytest.fixture(scope="module")
def long_clip(tmp_path_factory):
    return footage.write(tmp_path_factory.mktemp("long") / "long.mp4", (footage.both()[:15] + footage.empty(60)) * 12)


def test_a_match_is_kept_with_its_evidence_and_origin_for_its_owner_alone(tmp_path, clip):
    notes, store = footage.Notes(), tmp_path / "store"
    watch(clip, store=store, observer=notes)
    with closing(Database(store)) as database:
        sighting = Sightings(database).one(1)
        assert all(path.stat().st_mode & 0o077 == 0 for path in (store, *store.iterdir()))
    assert {"crop0", "reconstruction", "portrait"} <= set(sighting["pictures"])
    assert sighting["sha256"] == hashlib.sha256(clip.read_bytes()).hexdigest()
    assert (
        sighting["run"]["settings"]["false_alarm_rate"],
        len(sighting["candidates"]),
        len(sighting["run"]["models"]),
    ) == (0.001, 2, 3)
    assert "30 days" in notes.notes[0]


def test_nothing_that_a_default_run_writes_holds_a_picture_or_template_of_a_stranger(
    tmp_path, gallery, own_cache, monkeypatch
):
    (gallery / f"{GRACE}.jpg").unlink()
    video, out = (
        footage.write(tmp_path / "a.mp4", footage.film(lambda t: [(GRACE, 80 + t, 60, 40)], 20)),
        tmp_path / "out",
    )
    out.mkdir()
    monkeypatch.setenv("TMPDIR", str(out))
    monkeypatch.setenv("HOME", str(out))
    assert run("watchlist", gallery).returncode == 0
    enrolled = {path: path.read_bytes() for path in own_cache.rglob("*") if path.is_file()}
    done = run(
        "watch",
        video,
        "--watchlist",
        gallery,
        "--store",
        "s",
        "--jsonl",
        "a.jsonl",
        "--csv",
        "a.csv",
        "--report",
        "a.html",
        cwd=out,
    )
    assert "1 track: 0 matches" in done.stdout
    assert {path: path.read_bytes() for path in own_cache.rglob("*") if path.is_file()} == enrolled
    written = {path.name: path.read_bytes() for path in out.rglob("*") if path.is_file()}
    assert set(written) == {FILE_NAME, "a.jsonl", "a.csv", "a.html"}
    assert not any(mark in data for data in written.values() for mark in (b"\x89PNG", b"JFIF", b"base64", b"NUMPY"))
    assert max(map(len, written["a.jsonl"].splitlines())) < 700
    for (table,) in rows(out / "s", "SELECT name FROM sqlite_master WHERE type = 'table'"):
        assert all(
            not isinstance(value, bytes) and len(str(value)) < 700
            for row in rows(out / "s", f"SELECT * FROM {table}")
            for value in row
        )
    watch(video, watchlist=gallery, store=tmp_path / "asked", keep="all")
    (picture,) = rows(tmp_path / "asked", "SELECT picture FROM pictures WHERE name = 'reconstruction'")[0]
    assert cv2.imdecode(np.frombuffer(picture, np.uint8), cv2.IMREAD_COLOR).shape == (112, 112, 3)


def test_scanning_again_makes_no_duplicates_and_keeps_decisions(tmp_path, clip, gallery):
    (gallery / f"{GRACE}.jpg").unlink()
    store, query = tmp_path / "store", "SELECT id, person, decision FROM sightings"
    watch(clip, watchlist=gallery, store=store)
    with closing(Database(store)) as database:
        Sightings(database).decide(1, "confirmed")
    before, events = rows(store, query), rows(store, "SELECT count(*) FROM events")
    (tmp_path / "renamed.mp4").write_bytes(clip.read_bytes())
    assert footage.named(watch(tmp_path / "renamed.mp4", watchlist=gallery, store=store)) == {EILEEN}
    assert rows(store, "SELECT count(*) FROM events") == events
    watch(clip, watchlist=gallery, store=store, from_s=1)
    assert rows(store, query) == before
    watch(clip, store=store)
    assert sorted(rows(store, "SELECT person FROM sightings")) == [(EILEEN,), (GRACE,)]


def test_old_evidence_expires_unless_it_was_confirmed(tmp_path, clip):
    watch(clip, store=tmp_path / "s", keep_days=2)
    with closing(Database(tmp_path / "s")) as database:
        Sightings(database).decide(1, "confirmed")
        (gone,) = database.rows("SELECT picture FROM pictures WHERE sighting = 2 AND name = 'crop0'")[0]
        for days, left in ((1.9, 2), (0.2, 1)):
            database.rows("UPDATE sightings SET stored_at = stored_at - ?", days * 86400)
            database.expire()
            assert (
                len(database.rows("SELECT * FROM sightings")) == len(database.rows("SELECT * FROM portraits")) == left
            )
        assert not any(gone[100:140] in path.read_bytes() for path in (tmp_path / "s").iterdir())


def test_forgetting_takes_a_person_out_of_the_files_while_the_store_is_in_use(tmp_path, clip, own_cache):
    store = tmp_path / "store"
    with closing(Database(store, create=True)) as database:
        watch(clip, store=store)
        query = (
            "SELECT picture FROM pictures JOIN sightings ON sighting = id WHERE person = ? UNION SELECT picture "
            "FROM portraits JOIN sightings ON portrait = portraits.id WHERE person = ?"
        )
        traces = [EILEEN.encode(), *(row[0][700:740] for row in database.rows(query, EILEEN, EILEEN))]
        for typed in ("Eileen Colins", "EILEEN COLLINS", "collins"):
            assert f"did you mean {EILEEN}?" in run("forget", typed, "--store", store).stderr
        assert f"did you mean {EILEEN}?" in run("forget", "Eileen").stderr
        assert "1 sighting and 1 cached template" in run("forget", EILEEN, "--store", store).stdout
        left = b"".join(
            path.read_bytes() for folder in (store, own_cache) for path in folder.rglob("*") if path.is_file()
        )
        assert not any(trace in left for trace in traces)
        assert [row[0] for row in database.rows("SELECT person FROM sightings")] == [GRACE]


def stored(store):
    return {
        (line["event"], line.get("person"), line.get("end_s"))
        for (text,) in rows(store, "SELECT line FROM sightings UNION SELECT line FROM events")
        if (line := json.loads(text))
    }


@pytest.mark.parametrize("count", [1, 4, 15])
def test_a_kill_loses_nothing_that_was_reported(tmp_path, long_clip, count):
    with subprocess.Popen(
        footage.command("watch", long_clip, "--watchlist", GALLERY, "--store", tmp_path, "--jsonl", "-"),
        stdout=subprocess.PIPE,
    ) as process:
        lines = [process.stdout.readline() for _ in range(count)]
        process.kill()
        lines += process.stdout.readlines()
    assert {(line["event"], line.get("person"), line.get("end_s")) for line in map(json.loads, lines)} <= stored(
        tmp_path
    )
    assert rows(tmp_path, "PRAGMA integrity_check") == [("ok",)]


def test_a_full_disk_is_an_error_that_loses_nothing_that_was_reported(tmp_path, long_clip):
    run("watchlist", GALLERY)
    done = run(
        "watch",
        long_clip,
        "--watchlist",
        GALLERY,
        "--store",
        tmp_path,
        "--jsonl",
        "-",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (700_000,) * 2),
    )
    reported = {
        (line["event"], line.get("person"), line.get("end_s")) for line in map(json.loads, done.stdout.splitlines())
    }
    assert (done.returncode, "cannot use the store" in done.stderr) == (1, True)
    assert len(reported) > 2
    assert reported <= stored(tmp_path)


@pytest.mark.parametrize("workers", [1, 2])
def test_an_interrupted_scan_resumes_and_still_reports_everything_once(tmp_path, clip, long_clip, monkeypatch, workers):
    monkeypatch.setattr("streamface.running.resuming.SAVE_EVERY_S", 0)
    events = footage.streamface.watch(clip, long_clip, watchlist=GALLERY, store=tmp_path, workers=workers)
    next(event for event in events if event.event == "track" and event.start_s > 30)
    events.close()
    resumed = watch(clip, long_clip, store=tmp_path, workers=workers, report=tmp_path / "a.html")
    found = [(track.source, track.person, round(track.start_s)) for track in footage.of_kind(resumed, "track")]
    assert sorted(found) == sorted(
        [(str(clip), name, 0) for name in BOTH] + [(str(long_clip), name, 5 * n) for name in BOTH for n in range(12)]
    )
    assert 0 < resumed[-1].frames < 750  # of 900
    assert len({(track.source, track.track) for track in footage.of_kind(resumed, "track")}) == 26
    assert rows(tmp_path, "SELECT count(*), sum(is_final) FROM sightings") == [(26, 26)]
    assert (tmp_path / "a.html").read_text().count("Enrolled photo of") == 26
    assert rows(tmp_path, "SELECT * FROM scans") == []


@pytest.mark.parametrize("is_refitted", [False, True])
def test_a_scan_starts_afresh_if_its_calibration_was_made_again(tmp_path, clip, is_refitted):
    options = {"store": tmp_path / "store", "calibration": SHIPPED.copy_into(tmp_path)}
    events = footage.streamface.watch(clip, footage.SAMPLE, watchlist=GALLERY, **options)
    next(event for event in events if event.source == str(footage.SAMPLE))
    events.close()
    if is_refitted:
        with zipfile.ZipFile(options["calibration"], "a") as archive:
            archive.comment = b"another fit"
    notes = footage.Notes()
    watch(clip, footage.SAMPLE, observer=notes, **options)
    assert any("interrupted scan" in note for note in notes.notes) != is_refitted


def test_a_file_that_an_interrupted_scan_finished_still_says_how_it_was_read(tmp_path, clip):
    squeezed = footage.write(tmp_path / "a.mp4", [np.zeros((240, 704, 3), np.uint8)] * 2)
    events = footage.streamface.watch(squeezed, clip, watchlist=GALLERY, store=tmp_path / "store")
    opened = next(events)
    next(event for event in events if event.source == str(clip))
    events.close()
    notes = footage.Notes()
    assert watch(squeezed, clip, store=tmp_path / "store", observer=notes)[0] == opened
    assert "stretched" in opened.message
    assert any("finished by an interrupted scan" in note for note in notes.notes)


@pytest.mark.parametrize(
    ("statement", "said"), [("PRAGMA user_version = 99", "newer"), ("PRAGMA application_id = 1", "another program")]
)
def test_a_newer_or_foreign_store_is_refused(tmp_path, statement, said):
    Database(tmp_path, create=True).close()
    with closing(sqlite3.connect(tmp_path / FILE_NAME)) as connection:
        connection.execute(statement)
    with pytest.raises(UsageError, match=said):
        Database(tmp_path)


def test_a_damaged_row_is_an_error_that_says_so(tmp_path, clip):
    watch(clip, store=tmp_path)
    rows(tmp_path, "UPDATE sightings SET line = substr(line, 1, 60)")
    with closing(Database(tmp_path)) as database, pytest.raises(OutputError, match="the store is damaged"):
        Sightings(database).one(1)
