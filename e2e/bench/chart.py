"""Draws the comparison: two bars for each task, on one linear scale."""

from collections.abc import Sequence
from html import escape

from report import seconds, times

WIDTH, LEFT, LONGEST, TOP, STEP, BAR = 760, 250, 420, 78, 46, 15

STYLE = """\
text { font: 13px system-ui, sans-serif; fill: #1f2328 }
.title { font-size: 16px; font-weight: 600 } .note { fill: #59636e }
.ours { fill: #0969da; font-weight: 600 } .theirs { fill: #818b98 }"""


def comparison(title: str, note: str, tasks: Sequence[tuple[str, float, float]]) -> str:
    """Each task has its name, OpenTofu's seconds and driftless's."""
    height, scale = TOP + STEP * len(tasks), LONGEST / max(max(task[1:]) for task in tasks)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" width="{WIDTH}" role="img">',
        f"<title>{escape(title)}</title>",
        f"<style>\n{STYLE}\n</style>",
        f'<rect width="{WIDTH}" height="{height}" rx="6" fill="#fff"/>',
        f'<text class="title" x="16" y="28">{escape(title)}</text>',
        f'<text class="note" x="16" y="48">{escape(note)}</text>',
        f'<text class="theirs" x="{WIDTH - 184}" y="28">■ OpenTofu</text>',
        f'<text class="ours" x="{WIDTH - 94}" y="28">■ driftless</text>',
    ]
    for number, (name, theirs, ours) in enumerate(tasks):
        top = TOP + STEP * number - 8
        parts.append(f'<text x="{LEFT - 12}" y="{top + BAR + 5}" text-anchor="end">{escape(name)}</text>')
        bars = ("theirs", theirs, top, ""), ("ours", ours, top + BAR + 2, f", {times(theirs / ours)} as fast")
        for whose, value, y, remark in bars:
            length = max(value * scale, 1.5)
            parts.append(f'<rect class="{whose}" x="{LEFT}" y="{y}" width="{length:.1f}" height="{BAR}"/>')
            parts.append(
                f'<text class="{whose}" x="{LEFT + length + 6:.1f}" y="{y + 12}">{seconds(value)}{remark}</text>'
            )
    return "\n".join([*parts, "</svg>\n"])
