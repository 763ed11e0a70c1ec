"""Publishes events, availability and Home Assistant discovery to an MQTT broker."""

import json
import threading
from typing import Any

from streamface.errors import missing_extra
from streamface.events import AlertEvent, Event, RetractionEvent, SourceEvent
from streamface.ingest.live import LiveStream
from streamface.sinks.courier import Courier, Undeliverable
from streamface.sinks.home_assistant import discovery, slug
from streamface.sinks.receivers import Address, message_of, picture_of
from streamface.sinks.sink import Run

try:
    from paho.mqtt import client as paho
    from paho.mqtt.enums import CallbackAPIVersion
except ImportError:
    raise missing_extra("--mqtt", "mqtt") from None

Message = tuple[str, bytes]


class MqttSink:
    def __init__(self, run: Run) -> None:
        assert run.settings.mqtt
        settings, self._with_picture = run.settings.mqtt, run.settings.alert_picture
        to = Address.parse(
            "mqtt", settings.url, {"mqtt": 1883, "mqtts": 8883}, settings.ca_file or run.settings.ca_file
        )
        self._topic = settings.topic.strip("/")
        self._status = f"{self._topic}/status"
        self._standing = {self._status: "online"}  # retained, and said again at every connection
        for source in run.sources if settings.discovery_prefix else ():
            if isinstance(source.feed, LiveStream) or len(run.sources) == 1:
                entities = discovery(
                    settings.discovery_prefix, self._topic, source.name, with_picture=self._with_picture
                )
                self._standing |= {topic: json.dumps(payload) for topic, payload in entities}
        self._connected, self._trouble = threading.Event(), "it cannot be reached"
        self._unconfirmed: dict[Message, paho.MQTTMessageInfo] = {}
        self._client = client = paho.Client(CallbackAPIVersion.VERSION2)
        if to.user:
            client.username_pw_set(to.user, to.password)
        if to.tls:
            client.tls_set_context(to.tls)
            self._trouble += ", or its certificate is not trusted"
        client.will_set(self._status, "offline", qos=1, retain=True)
        client.reconnect_delay_set(1, 8)
        client.on_connect, client.on_disconnect = self._on_connect, lambda *_: self._connected.clear()
        client.on_message = self._on_status
        client.connect_async(to.host, to.port, keepalive=20)
        client.loop_start()
        self._courier: Courier[list[Message]] = Courier(
            f"the MQTT broker at {to.host}:{to.port}", self._publish, run.observer
        )

    def write(self, event: Event) -> None:
        picture, own = picture_of(event, wanted=self._with_picture), f"{self._topic}/cameras/{slug(event.source)}"
        messages = [(f"{own}/picture", picture)] if picture else []
        messages.append((f"{self._topic}/{event.event}", message_of(event, picture)))
        if isinstance(event, AlertEvent | RetractionEvent):
            person = event.person if isinstance(event, AlertEvent) else None
            messages.append((f"{own}/person", json.dumps({"person": person}).encode()))
            messages.append((f"{own}/sighting", json.dumps({"event_type": event.event, **event.as_dict()}).encode()))
        elif isinstance(event, SourceEvent) and event.live:
            state = self._standing[f"{own}/connected"] = "OFF" if event.is_down else "ON"
            self._client.publish(f"{own}/connected", state, retain=True)
        self._courier.put(messages, is_alert=isinstance(event, AlertEvent | RetractionEvent))

    def finish(self) -> None:
        """Nothing is held back."""

    def close(self) -> None:
        self._courier.close()
        self._client.on_message = None
        if self._connected.is_set():  # a proper goodbye cancels the last will
            self._confirmed(self._client.publish(self._status, "offline", qos=1, retain=True))
        self._client.disconnect()
        self._client.loop_stop()

    def _on_connect(self, client: paho.Client, _data: Any, _flags: Any, reason: Any, _properties: Any) -> None:
        if reason.is_failure:
            self._trouble = f"it refused the connection ({reason})"
            return
        self._trouble = "the connection is lost"
        for topic, payload in list(self._standing.items()):
            client.publish(topic, payload, retain=True)
        client.subscribe(self._status)
        self._connected.set()

    def _on_status(self, client: paho.Client, _data: Any, message: paho.MQTTMessage) -> None:
        """Another watch on this topic has ended, or the broker has only now missed our last connection."""
        if message.payload == b"offline":
            client.publish(self._status, "online", retain=True)

    def _publish(self, messages: list[Message]) -> None:
        """paho sends an unconfirmed message again by itself, so a retry only waits for it."""
        while messages:
            if not self._connected.wait(3):
                raise Undeliverable(self._trouble)
            info = self._unconfirmed.pop(messages[0], None) or self._client.publish(*messages[0], qos=1)
            if not self._confirmed(info):
                self._unconfirmed[messages[0]] = info
                raise Undeliverable("it does not confirm messages")
            del messages[0]

    @staticmethod
    def _confirmed(info: paho.MQTTMessageInfo) -> bool:
        info.rc = paho.MQTT_ERR_SUCCESS  # "not connected" stays there for good, though the message is kept and sent
        info.wait_for_publish(3)
        return info.is_published()
