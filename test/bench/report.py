"""A run's figures as Markdown."""

from collections.abc import Iterator, Sequence

from .figures import MILLISECONDS, RATE, Figure

HEADER = """| Workload | Against | jmsq | Other | Ratio | Target |
|---|---|--:|--:|--:|---|"""

TITLES = {RATE: "Messages a second", MILLISECONDS: "Times"}
OTHER_TITLE = "Costs of a message"


def _blocks(results: Sequence[tuple[str, Figure]]) -> Iterator[str]:
    tables: dict[str, list[str]] = {}
    notes = []
    for name, figure in results:
        if not (cells := figure.comparison):
            notes.append("- " + figure.line(f"`{name}`"))
            continue
        label = f"`{name}` {figure.detail}".rstrip()
        ratio = f"**{cells.ratio}**" if figure.missed else cells.ratio
        row = " | ".join([label, cells.against, cells.ours, cells.theirs, ratio, cells.target])
        tables.setdefault(TITLES.get(cells.unit, OTHER_TITLE), [HEADER]).append(f"| {row} |")
    for title, rows in tables.items():
        yield f"### {title}"
        yield "\n".join(rows)
    if notes:
        yield "\n".join(notes)


def markdown(results: Sequence[tuple[str, Figure]]) -> str:
    """A table for each kind of comparison, with missed targets in bold; then the other figures."""
    return "\n\n".join(_blocks(results))
