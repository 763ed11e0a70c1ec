"""The store: kills in mid-write, and the review page with 100,000 sightings.

python -m benchmarks.store kills [--count 100]
python -m benchmarks.store page [--count 100000]
"""

import argparse
import json
import random
import subprocess
import tempfile
import time
from contextlib import closing
from pathlib import Path

from benchmarks.figures import table
from streamface.sinks.store.database import Database
from tests import footage
from tests.web.test_review import chromium, review


def kills(count, scratch):
    """A crowd that keeps changing, so that the watch is nearly always writing.

    Every run is a new recording to the store.
    """
    crowd = footage.film(
        lambda t: [((footage.EILEEN, footage.GRACE)[n % 2], 30 + n % 4 * 60, 35 + n // 4 * 60, 26) for n in range(8)],
        2,
        size=(256, 128),
    )
    video = footage.write(
        scratch / "a.mp4",
        [*crowd, footage.picture([], size=(256, 128))] * 200,
        times=[n // 3 * 5 + n % 3 / 5 for n in range(600)],
    ).read_bytes()
    rng, reported, lost = random.Random(0), 0, 0
    for run in range(count or 100):
        path = scratch / f"run{run}.mp4"
        path.write_bytes(video + (12).to_bytes(4) + b"free" + run.to_bytes(4))
        job = footage.command(
            "watch",
            path,
            "--watchlist",
            footage.GALLERY,
            "--models",
            "builtin",
            "--min-face",
            20,
            "--store",
            scratch / "store",
            "--jsonl",
            "-",
        )
        with subprocess.Popen(job, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
            lines = [process.stdout.readline() for _ in range(rng.randint(1, 30))]
            time.sleep(rng.uniform(0, 0.01))
            process.kill()
            lines = {line.strip() for line in lines + process.stdout.readlines()}
        with closing(Database(scratch / "store")) as database:
            assert database.rows("PRAGMA integrity_check")[0][0] == "ok"
            lost += len(
                lines - {row[0] for row in database.rows("SELECT line FROM sightings UNION SELECT line FROM events")}
            )
        reported += len(lines)
    print(f"{count or 100} kills: the store opened every time, and of {reported} reported events, {lost} were missing.")


def page(count, scratch):
    footage.watch(footage.SAMPLE, store=scratch, models="builtin")
    rng = random.Random(0)
    with closing(Database(scratch)) as database, database.transaction() as connection:
        model = dict(connection.execute("SELECT * FROM sightings").fetchone())
        for number in range(count or 100_000):
            person = f"Person {rng.randrange(200)}" if rng.random() < 0.2 else None
            changes = {
                "person": person,
                "verdict": "match" if person else rng.choice(["unknown", "inconclusive"]),
                "source": f"camera {number % 4}",
            }
            row = (
                model
                | changes
                | {
                    "id": None,
                    "seen_at": model["seen_at"] - 25 * number,
                    "line": json.dumps(json.loads(model["line"]) | changes),
                }
            )
            connection.execute(f"INSERT INTO sightings VALUES (:{', :'.join(row)})", row)
    with review(scratch) as url, chromium() as browser:
        tab = browser.new_page()
        tab.goto(url)
        actions = {
            "Open the page": tab.reload,
            "Filter by person": lambda: tab.get_by_label("Person").select_option("Person 7"),
            "Clear the filters": tab.get_by_role("button", name="Clear").click,
            "Filter by verdict": lambda: tab.get_by_label("Verdict").select_option("unknown"),
        }
        rows, shown = [["With all sightings in the store", "Seconds"]], ""
        for name, action in actions.items():
            started = time.perf_counter()
            action()
            tab.wait_for_selector(f"#axis span:nth-child(2):not(:text-is('{shown}'))")
            rows.append([name, f"{time.perf_counter() - started:.2f}"])
            shown = tab.inner_text("#axis span:nth-child(2)")
    table(rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["kills", "page"])
    parser.add_argument("--count", type=int)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        (kills if args.what == "kills" else page)(args.count, Path(scratch))


if __name__ == "__main__":
    main()
