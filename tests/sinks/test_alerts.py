import base64
import json
import ssl
import subprocess
import threading
from contextlib import contextmanager

import pytest
import trustme
from paho.mqtt import client as paho

from streamface import UsageError
from streamface.sinks import courier
from streamface.sinks.home_assistant import slug
from tests import footage
from tests.footage import BOTH, GALLERY, watch
from tests.servers import Broker, Watching, Web, eventually, free_port


def test_the_webhook_gets_each_alert_with_a_login_and_a_picture_only_if_asked(clip):
    with Web() as web:
        watch(clip, webhook=web.url.replace("//", "//me:p@ss@") + "/hook?a=1")
        watch(clip, webhook=web.url, alert_picture=True)
    assert [(post["event"], "picture" in post) for post in web.posts] == [("alert", False)] * 2 + [("alert", True)] * 2
    assert base64.b64decode(web.posts[-1]["picture"]).startswith(b"\xff\xd8")
    assert (web.requests[0].path, web.requests[0].headers["Authorization"]) == (
        "/hook?a=1",
        "Basic " + base64.b64encode(b"me:p@ss").decode(),
    )


def test_a_failing_webhook_holds_up_no_video_and_gets_everything_later(clip):
    with Web() as web:
        web.status = 503
        with Watching(clip, watchlist=GALLERY, webhook=web.url) as watching:
            watching.seen(state="ended")
            eventually(lambda: len(web.requests) > 1)
            web.status = 200
    assert sorted(post["person"] for post in web.posts) == sorted(BOTH)


def test_only_what_overflows_the_queue_is_dropped_and_it_is_counted():
    is_up, delivered, notes = threading.Event(), [], footage.Notes()
    carrier = courier.Courier("it", lambda message: is_up.wait() and delivered.append(message), notes)
    carrier.put("first")
    eventually(lambda: carrier._in_hand)
    for number in range(courier.QUEUE_SIZE + 5):
        carrier.put(number)
        carrier.put("track", is_alert=False) if number < 10 else None
    is_up.set()
    carrier.close()
    assert delivered == ["first", *range(5, courier.QUEUE_SIZE + 5), *["track"] * 10]
    assert "5 messages were not delivered" in notes.warnings[-1]


def test_what_a_dead_receiver_never_got_is_reported(clip, monkeypatch):
    monkeypatch.setattr(courier, "FAREWELL_S", 0.2)
    notes = footage.Notes()
    assert footage.named(watch(clip, webhook=f"http://127.0.0.1:{free_port()}/", observer=notes)) == BOTH
    assert "2 messages were not delivered" in notes.warnings[-1]


@pytest.mark.parametrize("option", [{"mqtt": "broker"}, {"mqtt": "http://broker"}, {"webhook": "http://a:port/"}])
def test_a_bad_address_is_refused(clip, option):
    with pytest.raises(UsageError, match="needs a URL"):
        watch(clip, **option)


@contextmanager
def listening(broker, *, password=None, ca_file=None):
    messages, ready = [], threading.Event()
    client = paho.Client(paho.CallbackAPIVersion.VERSION2)
    if password:
        client.username_pw_set("house", password)
    if ca_file:
        client.tls_set_context(ssl.create_default_context(cafile=ca_file))
    client.on_connect, client.on_subscribe = lambda *_: client.subscribe("#", 1), lambda *_: ready.set()
    client.on_message = lambda _, __, message: messages.append((message.topic, message.payload))
    client.connect("127.0.0.1", broker.port)
    client.loop_start()
    assert ready.wait(30)
    yield messages
    client.disconnect()
    client.loop_stop()


def test_mqtt_with_a_login_and_tls_carries_events_availability_and_discovery(tmp_path, clip):
    authority, trusted = trustme.CA(), tmp_path / "trusted.pem"
    authority.cert_pem.write_to_path(trusted)
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "server.pem")
    with (
        Broker(tmp_path, password="p#ss", certificate=tmp_path / "server.pem") as broker,
        listening(broker, password="p#ss", ca_file=trusted) as messages,
    ):
        watch(
            cameras=[{"url": str(clip), "name": "door"}],
            mqtt=f"mqtts://house:p#ss@127.0.0.1:{broker.port}",
            ca_file=trusted,
            alert_picture=True,
        )
        eventually(lambda: ("streamface/status", b"offline") in messages)
    assert messages[0] == ("streamface/status", b"online")
    for kind in ("alert", "track"):
        assert {json.loads(payload)["person"] for topic, payload in messages if topic == f"streamface/{kind}"} == BOTH
    configs = {
        topic.split("/")[1]: json.loads(payload) for topic, payload in messages if topic.startswith("homeassistant/")
    }
    latest = dict(messages)
    assert json.loads(latest[configs["event"]["state_topic"]])["event_type"] in configs["event"]["event_types"]
    assert json.loads(latest[configs["sensor"]["state_topic"]])["person"] in BOTH
    assert latest[configs["image"]["image_topic"]].startswith(b"\xff\xd8")
    assert {config["availability_topic"] for config in configs.values()} == {"streamface/status"}


def test_alerts_wait_for_a_broker_that_is_down(tmp_path, clip):
    broker = Broker(tmp_path)
    with Watching(
        clip, f"rtsp://127.0.0.1:{free_port()}/", watchlist=GALLERY, mqtt=f"mqtt://127.0.0.1:{broker.port}"
    ) as watching:
        watching.seen(state="ended")
        watching.seen(state="dropped")
        with broker, listening(broker) as messages:
            eventually(lambda: sum(topic == "streamface/alert" for topic, _ in messages) == 2)
            eventually(lambda: any(topic.endswith("/connected") and payload == b"OFF" for topic, payload in messages))
            watching.__exit__()


def test_a_killed_watch_leaves_its_last_will(tmp_path):
    with Broker(tmp_path) as broker, listening(broker) as messages:
        arguments = footage.command(
            "watch",
            f"rtsp://127.0.0.1:{free_port()}/",
            "--watchlist",
            GALLERY,
            "--mqtt",
            f"mqtt://127.0.0.1:{broker.port}",
        )
        with subprocess.Popen(arguments) as process:
            eventually(lambda: ("streamface/status", b"online") in messages)
            process.kill()
        eventually(lambda: ("streamface/status", b"offline") in messages)


def test_a_scan_that_ends_does_not_leave_a_running_watch_offline(tmp_path, clip):
    def statuses():
        return [payload for topic, payload in messages if topic == "streamface/status"]

    with Broker(tmp_path) as broker, listening(broker) as messages:
        address = f"mqtt://127.0.0.1:{broker.port}"
        with Watching(f"rtsp://127.0.0.1:{free_port()}/", watchlist=GALLERY, mqtt=address):
            eventually(statuses)
            watch(clip, mqtt=address)
            eventually(lambda: statuses()[-2:] == [b"offline", b"online"], 20)
        eventually(lambda: statuses()[-1] == b"offline")
    assert statuses().count(b"offline") == 2


def test_a_cameras_name_cannot_change_a_topics_shape():
    slugs = [slug(name) for name in ("door", "Door", "a/+/#", "門", "庭")]
    assert slugs[0] == "door"
    assert len(set(slugs)) == 5
    assert all(each.replace("_", "").isalnum() and each.isascii() for each in slugs)
