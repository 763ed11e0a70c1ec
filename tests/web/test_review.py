import json
import os
import re
import subprocess
import urllib.error
import urllib.request
from contextlib import closing, contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from streamface.sinks.store.database import Database
from tests import footage
from tests.footage import EILEEN, GALLERY, GRACE, SAMPLE
from tests.servers import Web, program

NAME = '=<b>Zoë, "Z"'
expect.set_options(timeout=15_000)


@contextmanager
def review(store, *options):
    with subprocess.Popen(
        footage.command("review", store, "--port", 0, *options), stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            yield process.stdout.readline().split()[-1]
        finally:
            process.terminate()


@contextmanager
def chromium():
    with (
        sync_playwright() as driver,
        closing(driver.chromium.launch(executable_path=os.environ.get("CHROMIUM") or program("chromium"))) as browser,
    ):
        yield browser


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    with closing(browser.new_context()) as context:
        page, problems = context.new_page(), []
        page.on("pageerror", lambda error: problems.append(error))
        page.on(
            "request",
            lambda request: (
                request.url.startswith(("http://127.0.0.1:", "data:", "file:")) or problems.append(request.url)
            ),
        )
        page.on("dialog", lambda dialog: dialog.accept())
        yield page
        assert not problems


def decisions(store):
    with closing(Database(store)) as database:
        return dict(map(tuple, database.rows("SELECT person, decision FROM sightings")))


def test_from_a_watch_of_the_sample_to_a_confirmed_and_a_rejected_sighting(tmp_path, page, gallery):
    (gallery / f"{GRACE}.jpg").rename(gallery / f"{NAME}.jpg")
    store = tmp_path / "store"
    Database(store, create=True).close()
    with review(store) as url:
        page.goto(url)
        expect(page.locator("#rows")).to_contain_text("No sightings")
        assert footage.run("watch", SAMPLE, "--watchlist", gallery, "--store", store).returncode == 0
        expect(page.locator("#rows .name")).to_have_text([NAME, EILEEN])
        expect(page.locator("#cameras")).to_contain_text("scanned")
        page.locator("#rows button").first.click()
        expect(page.locator("#detail h2 bdi")).to_have_text(NAME)
        expect(page.locator("#detail")).to_contain_text("strangers would score as high")
        expect(page.locator("figcaption")).to_contain_text(["own pixels", "estimate", "Enrolled"])
        for image in page.locator("figure img").all():
            expect(image).not_to_have_js_property("naturalWidth", 0)
        page.get_by_role("button", name="Reject").click()
        expect(page.locator("#detail .badge")).to_have_text("rejected")
        page.keyboard.press("j")
        expect(page.locator("#detail h2 bdi")).to_have_text(EILEEN)
        for key, state in (("n", "rejected"), ("u", "unchecked"), ("y", "confirmed")):
            page.keyboard.press(key)
            expect(page.locator("#detail .badge")).to_have_text(state)
        assert decisions(store) == {NAME: "rejected", EILEEN: "confirmed"}
        page.get_by_label("Person").select_option(NAME)
        expect(page.locator("#rows .name")).to_have_text([NAME])
        page.get_by_label("To", exact=True).fill("2001-01-01T00:00")
        expect(page.locator("#axis")).to_contain_text("0 sightings")
        page.get_by_role("link", name="Decisions").click()
        expect(page.locator("#decisions tbody tr")).to_contain_text(["confirmed", "undid", "rejected", NAME])
        assert page.locator("b").count() == 0
    assert len(list(gallery.iterdir())) == 2


def test_the_watchlist_is_edited_on_a_phone(tmp_path, page, gallery, clip):
    footage.watch(clip, store=tmp_path / "store")
    (gallery / "Broken.jpg").write_text("no")
    page.set_viewport_size({"width": 375, "height": 700})
    with review(tmp_path / "store", "--watchlist", gallery) as url:
        page.goto(url)
        page.locator("#rows button").first.click()
        expect(page.get_by_role("button", name="Confirm")).to_be_in_viewport()
        assert page.evaluate("document.querySelector('#sightings').scrollWidth") <= 375
        page.get_by_role("link", name="Watchlist").click()
        expect(page.locator("#people .problem")).to_contain_text("not a picture")
        for name, photo, said in (
            ("../out", GALLERY / f"{GRACE}.jpg", "cannot be"),
            ("X", gallery / "Broken.jpg", "cannot be enrolled"),
            (NAME, GALLERY / f"{GRACE}.jpg", "Added"),
        ):
            page.get_by_label("Name").fill(name)
            page.get_by_label("Photos").set_input_files(photo)
            page.get_by_role("button", name="Add", exact=True).click()
            expect(page.locator("#toast")).to_contain_text(said)
        expect(page.locator("#people")).to_contain_text("The same face as")
        for name, button in ((GRACE, "Remove person"), ("Broken", "Remove photo")):
            card = page.locator("#people section").filter(has=page.get_by_role("heading", name=name))
            card.get_by_role("button", name=button).click()
            expect(card).to_have_count(0)
    assert sorted(str(path.relative_to(gallery)) for path in gallery.rglob("*")) == [
        NAME,
        f"{NAME}/1.jpg",
        f"{EILEEN}.jpg",
    ]


def status(url, **options):
    try:
        return urllib.request.urlopen(urllib.request.Request(url, **options)).status
    except urllib.error.HTTPError as error:
        return error.code


def test_nothing_is_served_without_the_token_and_another_site_can_neither_read_nor_act(tmp_path, page, clip):
    footage.watch(clip, store=tmp_path)
    with review(tmp_path) as url, Web({"other.html": b"<!doctype html><body>"}) as other:
        origin = re.match(r"http://127.0.0.1:\d+", url)[0]
        assert [
            status(each) for each in (url, f"{origin}/", f"{origin}/api/sightings", f"{url[:-2]}/api/sightings")
        ] == [200, 403, 403, 403]
        body = json.dumps({"decision": "confirmed"}).encode()
        assert (
            status(
                f"{url}api/sightings/1/decision",
                method="PUT",
                data=body,
                headers={"Content-Type": "application/json", "X-Streamface": "1"},
            )
            == 200
        )
        page.goto(f"{other.url}/other.html")
        outcomes = page.evaluate(
            """async (url) => Promise.allSettled([
                fetch(url + "api/sightings"),
                fetch(url + "api/undo", {method: "POST", mode: "no-cors"}),
                fetch(url + "api/undo", {method: "POST", headers: {"X-Streamface": "1"}}),
                Object.assign(new Image(), {src: url + "api/sightings/1/crop0"}).decode(),
            ]).then((tries) => tries.map((each) => each.status))""",
            url,
        )
    assert outcomes == ["rejected"] * 4
    assert "confirmed" in decisions(tmp_path).values()


def test_an_opentelemetry_that_is_set_up_for_other_programs_is_not_used(tmp_path, monkeypatch):
    Database(tmp_path, create=True).close()
    with Web() as collector:
        monkeypatch.setenv("FASTAPI_OTEL_AUTO_CONFIGURE", "true")
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url)
        with review(tmp_path) as url:
            assert status(f"{url}api/sightings") == 200
    assert not collector.requests


def test_the_annotated_video_plays_in_a_browser(tmp_path, page, clip):
    footage.watch(clip, annotate=tmp_path / "a.mp4")
    (tmp_path / "a.html").write_text('<video src="a.mp4" muted></video>')
    page.goto((tmp_path / "a.html").as_uri())
    played = page.evaluate(
        "async () => { const video = document.querySelector('video'); await video.play(); return "
        "[video.videoWidth, video.duration]; }"
    )
    assert played == pytest.approx([192, 2], abs=0.1)
