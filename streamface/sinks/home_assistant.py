"""The MQTT discovery messages that make each camera a device in Home Assistant."""

import re
from collections.abc import Iterator
from typing import Any

from streamface import __version__
from streamface.files import fingerprint


def slug(name: str) -> str:
    """A name as one level of a topic, and as an id. Two names never get the same one."""
    plain = re.sub(r"[^a-z0-9]+", "_", name.lower()).strip("_")[:40]
    return plain if plain == name else f"{plain}_{fingerprint(name)[:6]}"


def discovery(prefix: str, topic: str, camera: str, *, with_picture: bool) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each entity's configuration topic and payload."""
    device, own = f"{slug(topic)}_{slug(camera)}", f"{topic}/cameras/{slug(camera)}"
    entities: dict[tuple[str, str], dict[str, Any]] = {
        ("event", "sighting"): {"state_topic": f"{own}/sighting", "event_types": ["alert", "retraction"]},
        ("sensor", "last_person"): {
            "state_topic": f"{own}/person",
            "value_template": "{{ value_json.person }}",
            "icon": "mdi:face-recognition",
        },
        ("binary_sensor", "connected"): {"state_topic": f"{own}/connected", "device_class": "connectivity"},
    }
    if with_picture:
        entities["image", "last_face"] = {"image_topic": f"{own}/picture", "content_type": "image/jpeg"}
    for (kind, name), entity in entities.items():
        yield (
            f"{prefix}/{kind}/{device}/{name}/config",
            entity
            | {
                "name": name.replace("_", " ").capitalize(),
                "unique_id": f"{device}_{name}",
                "availability_topic": f"{topic}/status",
                "device": {"identifiers": [device], "name": f"streamface {camera}", "sw_version": __version__},
            },
        )
