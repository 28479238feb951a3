"""Long lists, a page at a time."""

from collections.abc import Sequence
from dataclasses import dataclass

from flask import request

from ..server import Row

SIZE = 50
LAST = 1_000_000


@dataclass(frozen=True)
class Page:
    argument: str  # of the address
    number: int
    size: int

    @classmethod
    def asked_for(cls, argument: str = "page", size: int = SIZE) -> "Page":
        return cls(argument, min(max(request.args.get(argument, 1, int), 1), LAST), size)

    @property
    def skip(self) -> int:
        return (self.number - 1) * self.size

    @property
    def limit(self) -> int:
        """One more than is shown, to learn whether there is a next page."""
        return self.size + 1

    def of(self, everything: Sequence[Row]) -> Sequence[Row]:
        return everything[self.skip : self.skip + self.limit]


def search() -> str:
    return request.args.get("search", "").strip()
