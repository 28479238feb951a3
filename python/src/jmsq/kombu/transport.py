"""Kombu's transport: opens the session, and delivers to the consumers of its channels."""

import re
import time
from collections.abc import Callable
from typing import Any
from urllib.parse import quote, unquote

import psycopg
from kombu.exceptions import ChannelError, ConnectionError
from kombu.transport import virtual
from psycopg.conninfo import make_conninfo

from .._connecting import connection_options
from .channel import Channel
from .routing import Router
from .session import Session

URL = re.compile(r"[^:]*://(?:(?P<user>[^:@/]*)(?::(?P<password>[^/]*))?@)?(?P<rest>.*)", re.S)

SILENCE_SECONDS = 30


class Transport(virtual.Transport):
    Channel = Channel

    driver_type = "jmsq"
    driver_name = "psycopg"
    can_parse_url = True
    implements = virtual.Transport.implements.extend(
        asynchronous=True, exchange_type=frozenset(["direct", "topic", "fanout"])
    )
    connection_errors = recoverable_connection_errors = (ConnectionError,)
    channel_errors = (ChannelError,)

    session: Session
    router: Router

    def __init__(self, client: Any, **options: Any) -> None:
        super().__init__(client, **options)
        self._hub: Any = None
        self._pulse: Any = None
        self._patience = client.transport_options.get("socket_timeout", SILENCE_SECONDS)
        if not isinstance(self._patience, int | float) or not self._patience >= 1:
            raise ValueError(f"socket_timeout must be 1 second or more, not {self._patience!r}")

        # Kombu shows the host name in reports, and takes the whole URL for it.
        if (url := URL.fullmatch(client.hostname or "")) and url["password"] is not None:
            client.hostname = f"jmsq://{url['user']}@{url['rest']}"
            client.password = unquote(url["password"])

    @property
    def default_connection_params(self) -> dict[str, object]:
        """None, so that the PG* variables decide."""
        return {}

    def driver_version(self) -> str:
        return psycopg.__version__

    def as_uri(self, uri: str | None, include_password: bool = False, mask: str = "**") -> str:
        if not (url := URL.fullmatch(uri or "")):
            return f"jmsq://{uri or ''}/{self._database() or ''}"
        login = url["user"] or ""
        if password := self.client.password:
            login += ":" + (quote(password, safe="") if include_password else mask)
        rest = url["rest"]
        if not include_password:
            rest = re.sub(r"(?<=password=)[^&]*", lambda _: mask, rest)
        return f"jmsq://{login}{'@' if login else ''}{rest}"

    def _database(self) -> str | None:
        return (self.client.virtual_host or "").lstrip("/") or None

    def _conninfo(self) -> str:
        """After a switch to an alternative URL, Kombu gives its parts instead."""
        client = self.client
        parts = {"user": client.userid, "password": client.password, "port": client.port}
        _, is_url, address = (client.hostname or "").partition("://")
        if is_url:
            return make_conninfo(f"postgresql://{address}", dbname=self._database(), **parts)
        return make_conninfo(host=client.hostname, dbname=self._database(), **parts)

    # The connection's life

    def establish_connection(self) -> "Transport":
        if hasattr(self, "session"):
            self.close_connection(self)
        self.session = Session(connection_options(self._conninfo()), self._patience)
        self.router = Router(self.session)
        self.state.clear()
        return self

    def verify_connection(self, connection: "Transport") -> bool:
        """Consumers must get the error, since a new session would not have them."""
        return not self.session.closed or any(channel.consumers for channel in self.channels)

    def close_connection(self, connection: "Transport") -> None:
        self.unregister_from_event_loop(connection, self._hub)
        try:
            super().close_connection(connection)
        finally:
            self.session.close()

    # Delivering

    def is_consuming(self, queue: str) -> bool:
        return any(
            c.queue == queue for channel in self.channels for c in channel.consumers.values()
        )

    def _deliver_one(self) -> bool:
        """Gives whether there was a message. The queues that have some take turns."""
        channel = next((channel for channel in self.channels if channel.inbox), None)
        if not channel or self.session.closed:
            self.session.hush()
            if self._is_lingering():
                return False
            if not (channel := self._fetch()):
                self.session.flush()
                return False
        self.session.ring()  # to look for the next
        channel.deliver_one()
        return True

    def _is_lingering(self) -> bool:
        """While a consumer has work in hand, its outcomes and its room add up to a batch."""
        return self.session.linger.is_on and any(channel.is_busy for channel in self.channels)

    def _fetch(self) -> Any:
        for source in list(self.session.ready):
            for channel in self.channels:
                channel.fetch(source)
                if channel.inbox:
                    return channel
        return None

    def drain_events(self, connection: "Transport", timeout: float | None = None) -> None:
        deadline = None if timeout is None else time.monotonic() + timeout
        self.session.read_news()
        while not self._deliver_one():
            remaining = None if deadline is None else deadline - time.monotonic()
            if remaining is not None and remaining <= 0:
                raise TimeoutError("timed out")
            self.session.wait(remaining)
            self.session.read_news()

    def _readers(self) -> list[tuple[int, Callable[[], object]]]:
        socket, bell = self.session.descriptors
        return [(socket, self.session.read_news), (bell, self._deliver_one)]

    def register_with_event_loop(self, connection: "Transport", loop: Any) -> None:
        self.unregister_from_event_loop(connection, self._hub)
        self._hub = loop
        self._pulse = loop.call_repeatedly(self.session.pulse_seconds, self.session.check_pulse)
        for descriptor, reader in self._readers():
            loop.add_reader(descriptor, reader)
        self.session.ring()

    def unregister_from_event_loop(self, connection: "Transport", loop: Any) -> None:
        if self._hub:
            self._pulse.cancel()
            for descriptor, reader in self._readers():
                if self._hub.readers.get(descriptor, (None,))[0] == reader:
                    self._hub.remove(descriptor)
            self._hub = None

    def flush_soon(self) -> None:
        """While an event loop delivers, outcomes go with its next receive."""
        if self._hub and any(channel.consumers for channel in self.channels):
            self.session.linger.begin()
            if not self._is_lingering():
                self.session.ring()
        else:
            self.session.flush()
