import json
import os
import re
import signal
import subprocess
from contextlib import suppress

import pytest

from tests import footage
from tests.footage import EILEEN, GALLERY, SAMPLE, run
from tests.servers import eventually


def test_the_command_and_the_python_call_give_the_same_lines():
    done = run(
        "watch", SAMPLE, "--watchlist", GALLERY, "--jsonl", "-", "--pipeline", footage.ROOT / "pipelines/default.toml"
    )
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    assert lines == [event.as_dict() for event in footage.watch(SAMPLE)]
    assert {"source", "track", "start_s", "end_s", "verdict", "person", "face_px", "candidates", "best"} <= lines[
        -2
    ].keys()
    assert (done.returncode, lines[0]["state"], lines[-1]["state"]) == (0, "opened", "ended")


def test_results_go_to_standard_output_and_the_models_to_standard_error(clip):
    done = run("watch", clip, "--watchlist", GALLERY)
    assert "2 tracks: 2 matches" in done.stdout
    assert f"match        {EILEEN}" in done.stdout
    assert "Models: YuNet (built in)" in done.stderr


def test_footage_with_no_face_says_so_with_the_smallest_size(tmp_path):
    done = run("watch", footage.write(tmp_path / "a.mp4", footage.empty(5)), "--watchlist", GALLERY, "--min-face", 12)
    assert (done.returncode, "No faces found" in done.stdout, "12 px" in done.stdout) == (0, True, True)


@pytest.mark.parametrize(("options", "has_hint"), [([], True), (["--frame-rate", 0.5], False)])
def test_a_time_lapse_gets_a_hint(tmp_path, options, has_hint):
    images = footage.film(lambda t: [(EILEEN, 40 + t % 100, 60, 26)] * (t % 100 == 0), 301)
    done = run("watch", footage.write(tmp_path / "a.mp4", images, rate=25), "--watchlist", GALLERY, *options)
    assert ("If it is a time-lapse" in done.stderr) == has_hint


@pytest.mark.parametrize(
    ("arguments", "status", "said"),
    [
        (["watch", "gone.mp4", "--watchlist", GALLERY], 1, "gone.mp4: there is no such file"),
        (["watch", __file__, "--watchlist", GALLERY], 1, "not a video"),
        (["watch", SAMPLE], 2, "--watchlist"),
        (["watch", SAMPLE, "--watchlist", "gone"], 2, "no folder gone"),
        (["watch", SAMPLE, "--watchlist", GALLERY, "--reconstructor", "pocs"], 2, "the nearest is"),
        (["watch", SAMPLE, "--watchlist", GALLERY, "--min-face", "many"], 2, "--min-face"),
        (["watch", SAMPLE, "--watchlist", GALLERY, "--from", "soon"], 2, "--from cannot be 'soon'"),
        (["watch", SAMPLE, "--watchlist", GALLERY, "--models", "gone"], 2, "--models"),
        (["watch", SAMPLE, "--wachlist", GALLERY], 2, "--watchlist"),
        (["watch", "ftp://a:hunter2@b/c", "--watchlist", GALLERY], 2, "ftp://"),
        (["watch", "rtsp:/a:hunter2@b/c", "--watchlist", GALLERY], 1, "no such file"),
        (["watch", SAMPLE, "--watchlist", "rtsp://a:hunter2@b/c"], 2, "no folder"),
        (["watchlist", GALLERY, "rtsp://a:hunter2@b/c"], 2, "extra argument"),
        (["review", "gone"], 2, "not a store"),
        (["models", "get", "other"], 2, "yunet or sface"),
    ],
)
def test_a_mistake_gets_one_message_and_the_right_status(tmp_path, arguments, status, said):
    done = run(*arguments, cwd=tmp_path)
    (message,) = [line for line in done.stderr.splitlines() if line.startswith(("error", "warning"))]
    assert (done.returncode, done.stdout) == (status, "")
    assert said in message
    assert "hunter2" not in done.stderr


def test_the_watchlist_command_says_who_is_enrolled_and_what_was_refused(gallery):
    (gallery / "Broken.jpg").write_text("no")
    done = run("watchlist", gallery)
    assert f"enrolled {EILEEN}: 1 photo" in done.stdout
    assert "Broken.jpg: it is not a picture" in done.stdout
    assert "2 people enrolled, 1 photo refused" in done.stdout


@pytest.mark.parametrize(
    "words", [["watchlist"], ["review"], ["models", "--models"], ["watchlist", GALLERY, "--embedder"]]
)
def test_a_path_that_the_system_refuses_is_not_called_missing(tmp_path, words):
    (tmp_path / "loop").symlink_to("loop")  # unlike a closed folder, this stops root too
    done = run(*words, tmp_path / "loop")
    assert done.returncode == 2
    assert re.search(r"cannot read .*loop.*: Too many levels", done.stderr)


def test_the_models_command_lists_each_model():
    assert [line.split()[0] for line in run("models").stdout.splitlines()[1:]] == [
        "yuface",
        "aligner",
        "restorer",
        "smallface",
        "linear",
        "yunet",
        "sface",
    ]


@pytest.mark.parametrize("options", [[], ["--jsonl", "-"]])
def test_a_reader_that_leaves_early_causes_no_traceback(options):
    with subprocess.Popen(
        footage.command("watch", SAMPLE, "--watchlist", GALLERY, *options),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    ) as process:
        process.stdout.close()
        assert b"Error" not in process.stderr.read()


@pytest.mark.parametrize(
    ("prefix", "status"), [(["env", "--default-signal=HUP", "setsid", "--ctty"], 130), (["nohup"], None)]
)
def test_a_closed_terminal_ends_a_watch_gently_unless_it_runs_under_nohup(tmp_path, clip, prefix, status):
    lines, (screen, terminal) = tmp_path / "a.jsonl", os.openpty()
    sources, outputs = [clip, f"webcam:{tmp_path}/video9"], ["--jsonl", lines, "--report", tmp_path / "a.html"]
    arguments = [*prefix, *footage.command("watch", *sources, "--watchlist", GALLERY, *outputs)]
    with subprocess.Popen(arguments, stdin=terminal, stdout=terminal, stderr=terminal, cwd=tmp_path) as process:
        os.close(terminal)
        eventually(lambda: lines.exists() and '"ended"' in lines.read_text())
        os.close(screen)
        process.send_signal(signal.SIGHUP)  # as a shell passes it on
        with suppress(subprocess.TimeoutExpired):
            process.wait(60 if status else 1)
        ended_with = process.poll()
        process.terminate()
    assert ended_with == status
    assert EILEEN in (tmp_path / "a.html").read_text()
