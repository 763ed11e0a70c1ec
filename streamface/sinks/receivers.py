"""What the webhook and MQTT share: their addresses, and an event as a message."""

import base64
import json
import ssl
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self
from urllib.parse import quote, unquote, urlsplit

from streamface import passwords
from streamface.errors import UsageError
from streamface.events import AlertEvent, Event
from streamface.sinks.pictures import thumbnail


@dataclass(frozen=True)
class Address:
    host: str
    port: int
    target: str = field(repr=False)
    user: str | None
    password: str | None = field(repr=False)
    tls: ssl.SSLContext | None

    @classmethod
    def parse(cls, option: str, url: str, ports: dict[str, int], ca_file: Path | None) -> Self:
        """`ports` gives the default port of the plain scheme, then of the one with TLS."""
        plain, secure = ports
        try:
            parts = urlsplit(passwords.encoded(url))
            port = parts.port or ports[parts.scheme]
            host = (parts.hostname or "").encode("idna").decode()
        except ValueError, KeyError:
            host = ""
        if not host or parts.scheme not in ports:
            raise UsageError(f"--{option} needs a URL like {plain}://host:port or {secure}://host:port")
        try:
            tls = ssl.create_default_context(cafile=ca_file) if parts.scheme == secure else None
        except OSError as error:
            raise UsageError(f"cannot use the certificate file {ca_file}: {error.strerror}") from None
        target = quote((parts.path or "/") + (f"?{parts.query}" if parts.query else ""), safe="%/?&=:@+,;~!$'()*")
        return cls(
            host,
            port,
            target,
            parts.username and unquote(parts.username),
            parts.password and unquote(parts.password),
            tls,
        )


def picture_of(event: Event, *, wanted: bool) -> bytes | None:
    return thumbnail(event.pictures) if wanted and isinstance(event, AlertEvent) and event.pictures else None


def message_of(event: Event, picture: bytes | None) -> bytes:
    return json.dumps(event.as_dict() | ({"picture": base64.b64encode(picture).decode()} if picture else {})).encode()
