"""`python -m benchmarks.group_table` measures the groups and rewrites the tables of their page."""

from collections.abc import Iterator
from pathlib import Path

from cellcue.features import TABLE, feature_names
from cellcue.features.catalogue import GROUP_SETS
from cellcue.features.costs import Costs, measure_costs

PAGE = Path(__file__).parents[1] / "docs/features.md"
MARKER = "<!-- The rest of this page is written by `python -m benchmarks.group_table`. -->\n"
TITLES = {"invariant": "Rotation-invariant", "profiling": "Cell profiling", "wndcharm": "WND-CHARM"}


def tables(costs: Costs) -> Iterator[str]:
    yield "\n| Set | Groups | Values | With precursors, µs |\n|---|--:|--:|--:|"
    for name, groups in GROUP_SETS.items():
        size, total_us = len(feature_names(groups)), costs.total_us(groups)
        yield f"| `{name}` | {len(groups)} | {size} | {total_us:.0f} |"
    for family, title in TITLES.items():
        yield f"\n### {title}\n"
        yield "| Group | Values | Own, µs | Alone, µs | What it sees |\n|---|--:|--:|--:|---|"
        for name in GROUP_SETS[family]:
            own_us, alone_us = costs.group_us[name], costs.total_us([name])
            sees = TABLE[name].description.rstrip(".")
            sees += " (in `paper`)" * (name in GROUP_SETS["paper"])
            yield f"| `{name}` | {TABLE[name].size} | {own_us:.1f} | {alone_us:.1f} | {sees} |"


if __name__ == "__main__":
    prose = PAGE.read_text(encoding="utf-8").partition(MARKER)[0]
    PAGE.write_text(prose + MARKER + "\n".join(tables(measure_costs())) + "\n", encoding="utf-8")
