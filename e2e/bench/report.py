"""Words figures, and keeps the tables of docs/performance.md."""

import fcntl
import re
from collections.abc import Iterable, Sequence

from rig import ROOT

Row = Sequence[str]

PAGE = ROOT / "docs/performance.md"


def seconds(value: float) -> str:
    return f"{value:.{2 if value < 10 else 0}f} s" if value >= 0.1 else f"{value * 1000:.0f} ms"


def megabytes(value: float) -> str:
    return f"{value:,.0f} MB"


def times(ratio: float) -> str:
    return f"{ratio:.{1 if ratio < 10 else 0}f}x"


def line(row: Row) -> str:
    return f"| {' | '.join(row)} |"


def table(columns: Row, rows: Iterable[Row]) -> str:
    return "\n".join([line(columns), "|---" * len(columns) + "|", *map(line, rows)])


def publish(case: str, text: str, charts: dict[str, str]) -> None:
    """Replaces what stands between the case's markers. Cases that run side by side take turns."""
    with PAGE.open("r+") as page:
        fcntl.flock(page, fcntl.LOCK_EX)
        start, end = f"<!-- bench {case} -->\n", "<!-- end -->"
        updated, found = re.subn(f"{start}.*?{end}", lambda _: f"{start}{text}\n{end}", page.read(), flags=re.DOTALL)
        if not found:
            raise LookupError(f"{PAGE} has no {start.strip()} and {end}")
        page.seek(0)
        page.write(updated)
        page.truncate()
    for name, svg in charts.items():
        PAGE.with_name(name).write_text(svg)
