"""The `speed` suite's ratios, as tables."""

import math
from typing import Any

from sealbench.report.formats import MISSING, format_estimate, format_number
from sealbench.speed.ratios import Group, Ratio

HEADINGS = "work", "design", "measured", "target", "MB/s", "against MB/s", "p99.9 µs"


def cells(ratio: Ratio) -> list[str]:
    verdict = {True: ": met", False: ": short", None: ""}[ratio.met]
    numbers = ratio.mb_s, ratio.other_mb_s, ratio.latency_p999_us
    return [
        ratio.work,
        ratio.design,
        format_estimate(ratio.figure),
        f"{ratio.target}{verdict}" if ratio.target else "",
        *(MISSING if math.isnan(number) else format_number(number) for number in numbers),
    ]


def speed_json(groups: list[Group]) -> list[dict[str, Any]]:
    return [
        {
            "title": group.title,
            "work": ratio.work,
            "design": ratio.design,
            "measured": ratio.figure.as_json(),
            "target": ratio.target and ratio.target.bound,
            "met": ratio.met,
        }
        for group in groups
        for ratio in group.ratios
    ]
