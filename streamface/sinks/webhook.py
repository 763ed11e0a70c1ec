"""Posts each alert and retraction as JSON."""

import base64
import http.client

from streamface.events import AlertEvent, Event, RetractionEvent
from streamface.sinks.courier import Courier, Undeliverable
from streamface.sinks.receivers import Address, message_of, picture_of
from streamface.sinks.sink import Run

_MESSAGE_REFUSED = (400, 413, 415, 422)
"""Statuses that fault this message. Any other failure may be the receiver restarting, so it is tried again."""


class WebhookSink:
    def __init__(self, run: Run) -> None:
        assert run.settings.webhook
        self._settings, self._with_picture = run.settings.webhook, run.settings.alert_picture
        self._to = Address.parse(
            "webhook", self._settings.url, {"http": 80, "https": 443}, self._settings.ca_file or run.settings.ca_file
        )
        self._headers = {"Content-Type": "application/json"}
        if self._to.user:
            self._headers["Authorization"] = (
                "Basic " + base64.b64encode(f"{self._to.user}:{self._to.password or ''}".encode()).decode()
            )
        # The path is left out of messages: for many receivers it is the secret.
        self._courier = Courier(f"the webhook at {self._to.host}:{self._to.port}", self._post, run.observer)
        self.close = self._courier.close

    def write(self, event: Event) -> None:
        if isinstance(event, AlertEvent | RetractionEvent):
            self._courier.put(message_of(event, picture_of(event, wanted=self._with_picture)))

    def finish(self) -> None:
        """Nothing is held back."""

    def _post(self, body: bytes) -> None:
        to, timeout = self._to, self._settings.timeout
        connection = (
            http.client.HTTPSConnection(to.host, to.port, timeout=timeout, context=to.tls)
            if to.tls
            else http.client.HTTPConnection(to.host, to.port, timeout=timeout)
        )
        try:
            connection.request("POST", to.target, body, self._headers)
            status = connection.getresponse().status
        except (OSError, http.client.HTTPException) as error:
            raise Undeliverable(getattr(error, "strerror", None) or "no proper answer came in time") from None
        finally:
            connection.close()
        if not 200 <= status < 300:
            raise Undeliverable(f"it answered {status}", is_final=status in _MESSAGE_REFUSED)
