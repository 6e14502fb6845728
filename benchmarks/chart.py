"""The chart for the docs: bars on linear scales from zero, as an SVG with no background."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html import escape

from benchmarks.contestant import Contestant
from benchmarks.results import Results, rounded

WIDTH, LABELS, LONGEST_BAR, ROW, HEADING = 760, 190, 490, 22, 58

# Mid-tones that read on white and on near-black. A colour-scheme query would follow the
# reader's system, which need not be the theme of the page.
STYLE = """
text { font: 13px system-ui, -apple-system, "Segoe UI", Helvetica, Arial, sans-serif; }
text { fill: #737d8a; }
rect { fill: #8b95a3; fill-opacity: .55; }
.title { font-size: 16px; font-weight: 700; }
.note { font-size: 12px; }
.ours text, .ours rect { fill: #2f7de1; fill-opacity: 1; font-weight: 700; }
"""


@dataclass(frozen=True)
class Panel:
    title: str
    note: str
    workload: str
    fallback: str = ""  # for a peer that is faster in this workload, or runs no other


PANELS = [
    Panel("No-op jobs, one at a time", "pyresque on its default settings", "noop"),
    Panel("No-op jobs, any concurrency", "pyresque with CONCURRENCY=100", "async", "noop"),
    Panel("Jobs that wait 10 ms for I/O", "pyresque with CONCURRENCY=1000", "io"),
]


def chart(results: Results, contestants: Sequence[Contestant]) -> str:
    parts: list[str] = []
    top = 0
    for panel in PANELS:
        if bars := sorted(_bars(panel, results, contestants), reverse=True):
            parts.append(f'<g transform="translate(0 {top})">{_draw(panel, bars)}</g>')
            top += HEADING + ROW * len(bars) + 12
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{top}" '
        f'viewBox="0 0 {WIDTH} {top}" role="img">\n'
        "<title>Jobs per second: pyresque, php-resque and their peers</title>\n"
        f"<style>{STYLE}</style>\n{''.join(parts)}\n</svg>\n"
    )


def _bars(
    panel: Panel, results: Results, contestants: Sequence[Contestant]
) -> Iterator[tuple[float, str]]:
    if not any(workload == panel.workload for workload, _ in results.samples):
        return
    for each in contestants:
        fallback = "" if each.name == "pyresque" else panel.fallback
        if rate := max(results.median(name, each.name) or 0 for name in (panel.workload, fallback)):
            yield rate, each.label


def _draw(panel: Panel, bars: list[tuple[float, str]]) -> str:
    lines = [
        f'<text class="title" x="{LABELS}" y="26">{panel.title}</text>',
        f'<text class="note" x="{LABELS}" y="44">Jobs per second, one worker; {panel.note}</text>',
    ]
    for row, (rate, label) in enumerate(bars):
        length = max(1.0, LONGEST_BAR * rate / bars[0][0])
        kind = "ours" if label == "pyresque" else "peer"
        lines.append(
            f'<g class="{kind}" transform="translate({LABELS} {HEADING + row * ROW})">'
            f'<text x="-10" y="12.5" text-anchor="end">{escape(label)}</text>'
            f'<rect width="{length:.1f}" height="16" rx="2"/>'
            f'<text x="{length + 7:.1f}" y="12.5">{rounded(rate)}</text></g>'
        )
    return "\n".join(lines)
