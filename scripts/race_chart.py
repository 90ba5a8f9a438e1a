"""Draw the ratios that `race.py --json` saved, as an SVG bar chart.

    python scripts/race_chart.py build/bench/race.json [TITLE]... > chart.svg

A title is what race.py was given, such as "train" or "infer others --avx2". The default is all.
Each race has a scale of its own.
"""

from __future__ import annotations

import html

import race_results
from race_results import CONTESTANTS, Race, milliseconds

WIDTH, LINE, BAR = 720, 24, 16
LEFT, LONGEST = 140, 340  # where the bars begin, and the length of the longest
# Each has a contrast of at least 4 against both white and a dark page.
INK, AHEAD, BEHIND = "#737c86", "#2f7fe0", "#d1561f"


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}"{style and " "}{style}>{html.escape(words)}</text>'


def draw_race(title: str, race: Race, top: int) -> list[str]:
    heading, mean = race_results.heading(title), race_results.mean_ratio(race)
    shapes = [text(8, top, f"{heading}: {mean:.2f}× on average", 'font-weight="bold"')]
    unit = LONGEST / max(1, *map(race_results.ratio, race.values()))
    for i, (name, row) in enumerate(race.items(), 1):
        y, ratio, peer = top + i * LINE, race_results.ratio(row), race_results.fastest_peer(row)
        ours, theirs = (milliseconds(row[who]["seconds"]) for who in ("tch", peer))
        shapes += [
            text(LEFT - 8, y, name, 'text-anchor="end"'),
            f'<rect x="{LEFT}" y="{y - BAR + 3}" width="{ratio * unit:.0f}" height="{BAR}" '
            f'fill="{AHEAD if ratio >= 1 else BEHIND}"/>',
            text(LEFT + max(ratio, 1) * unit + 6, y, f"{ratio:.2f}×", 'font-weight="bold"'),
            text(WIDTH - 8, y, f"{ours} ms; {CONTESTANTS[peer]} {theirs}", 'text-anchor="end"'),
        ]
    level = f"M{LEFT + unit:.0f} {top + 6}v{len(race) * LINE + 2}"
    return [*shapes, f'<path d="{level}" stroke="{INK}" stroke-width="2"/>']


def draw(races: dict[str, Race]) -> str:
    caption = "The speed of tch over that of its fastest peer. The upright line marks a tie."
    shapes, top = [], LINE
    for title, race in races.items():
        shapes += draw_race(title, race, top)
        top += (len(race) + 1) * LINE + LINE // 2
    size = f'width="{WIDTH}" height="{top + 10}" viewBox="0 0 {WIDTH} {top + 10}"'
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} role="img" font-family="sans-serif" '
        f'font-size="13" fill="{INK}">'
    )
    lines = [opening, f"<title>{caption}</title>", *shapes, text(8, top, caption), "</svg>"]
    return "\n".join(lines)


if __name__ == "__main__":
    print(draw(race_results.choose(__doc__)))
