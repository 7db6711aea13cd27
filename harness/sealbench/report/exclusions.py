"""Which designs fell short of what the user required, and why."""

from collections import Counter

from sealbench.report.decisions import Decision
from sealbench.report.formats import listed
from sealbench.report.phrases import MOST_NAMED, Line, shortened

_MOST_LINES = 12


def exclusion_lines(decisions: list[Decision]) -> list[Line]:
    """Designs with the same reason share a line."""
    places: dict[tuple[str, str], list[str]] = {}
    for decision in decisions:
        for exclusion in decision.excluded:
            why = "; ".join(
                f"{check} {s.outcome} ({s.reason})" for check, s in exclusion.shortfalls.items()
            )
            places.setdefault((exclusion.contestant.design, why), []).append(decision.contest.name)
    entered = Counter(one.design for decision in decisions for one in decision.contest.entrants)
    designs: dict[str, list[str]] = {}
    for (design, why), names in places.items():
        where = f", on {listed(names, 3)}" * (len(names) < entered[design])
        designs.setdefault(f"{why}{where}.", []).append(design)
    lines = [(listed(names, MOST_NAMED), why) for why, names in designs.items()]
    return shortened(lines, _MOST_LINES)
