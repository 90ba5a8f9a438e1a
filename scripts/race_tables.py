"""Print the results that `race.py --json` saved, as Markdown tables.

python scripts/race_tables.py build/bench/race.json [TITLE]...

A title is what race.py was given, such as "train" or "infer others --avx2". The default is all.
"""

from __future__ import annotations

import race_results
from race_results import CONTESTANTS, Race, Row


def cell(row: Row, who: str) -> str:
    if who not in row:
        return ""
    time = race_results.milliseconds(row[who]["seconds"])
    return f"{time} ({row[who]['peak_bytes'] / 2**20:.0f})"


def print_race(title: str, race: Race) -> None:
    present = [who for who in CONTESTANTS if any(who in row for row in race.values())]
    rows = [
        [name, *(cell(row, who) for who in present)]
        + [f"{race_results.ratio(row):.2f}", f"{race_results.memory_share(row):.0%}"]
        for name, row in race.items()
    ]
    mean = ["Geometric mean", *[""] * len(present), f"**{race_results.mean_ratio(race):.2f}**", ""]
    columns = [race_results.heading(title), *map(CONTESTANTS.__getitem__, present)]
    race_results.print_table([*columns, "Speed", "Memory"], [*rows, mean])


if __name__ == "__main__":
    for each in race_results.choose(__doc__).items():
        print_race(*each)
