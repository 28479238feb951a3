"""Who is logged in. Passwords stay in this process's memory, and a cookie holds only a token."""

import secrets
import threading
import time
from collections import deque
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from flask import abort

from .server import Connection, Server

LOGIN_SECONDS = 12 * 3600
CHECK_SECONDS = 30
MOST_LOGINS = 1000
MOST_CONFIRMATIONS = 10
CONFIRMATION_SECONDS = 3600
MOST_REFUSALS = 10
REFUSAL_SECONDS = 60

T = TypeVar("T")


class Tokens(Generic[T]):
    """Values under tokens that cannot be guessed. The oldest make room, and all expire."""

    def __init__(self, most: int, seconds: float) -> None:
        self._most, self._seconds = most, seconds
        self._values: dict[str, tuple[float, T]] = {}
        self._lock = threading.Lock()

    def _expire(self) -> None:
        for token, (end, _) in list(self._values.items()):
            if end > time.monotonic() and len(self._values) <= self._most:
                break
            del self._values[token]

    def add(self, value: T) -> str:
        token = secrets.token_urlsafe()
        with self._lock:
            self._values[token] = (time.monotonic() + self._seconds, value)
            self._expire()
        return token

    def get(self, token: str, *, remove: bool = False) -> T | None:
        with self._lock:
            self._expire()
            found = self._values.pop(token, None) if remove else self._values.get(token)
        return found[1] if found else None


@dataclass(frozen=True)
class Confirmation:
    """What a page has asked about. `ids` are those of the messages that it counted, as SQL text."""

    action: str
    given: dict[str, str]
    ids: str = "{}"
    count: int = 0


@dataclass
class Login:
    server: Server = field(repr=False)
    role: str
    password: str = field(repr=False)
    database: str
    checked: float = field(default_factory=time.monotonic)
    confirmations: Tokens[Confirmation] = field(
        default_factory=lambda: Tokens(MOST_CONFIRMATIONS, CONFIRMATION_SECONDS)
    )

    def connect(self, *, writes: bool = False) -> Connection:
        return self.server.connect(self.role, self.password, writes=writes)

    def check(self) -> None:
        """A page can be made of what others have read, so a new password could go unnoticed."""
        if time.monotonic() - self.checked > CHECK_SECONDS:
            self.connect().close()
            self.checked = time.monotonic()


class Refusals:
    """Slows down the guessing of a role's password from one address."""

    def __init__(self) -> None:
        self._recent: deque[tuple[float, tuple[str, str]]] = deque(maxlen=10_000)

    def note(self, address: str, role: str) -> None:
        self._recent.append((time.monotonic(), (address, role[:63])))

    def check(self, address: str, role: str) -> None:
        since, who = time.monotonic() - REFUSAL_SECONDS, (address, role[:63])
        if sum(at > since and key == who for at, key in self._recent.copy()) >= MOST_REFUSALS:
            abort(429, "Too many logins as this role have failed. Wait a minute, and try again.")
