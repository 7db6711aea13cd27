"""Whether the winner of a workload depends on how often it flushes."""

import re
from dataclasses import dataclass

from sealbench.columns import SHARED_SETUP
from sealbench.report.contests import Decision
from sealbench.report.formats import listed
from sealbench.report.ranking import Ranking
from sealbench.streams.flush_policy import FlushPolicy

_SWEPT_RATE = re.compile(r" \(flush_every=[^,()]*\)|, flush_every=[^,()]*|flush_every=[^,()]*, ")
_SAME = (
    *(name for name in SHARED_SETUP if name not in ("flush_policy", "stream_sha256")),
    *("reads", "writes", "requested_read_bytes", "requested_write_bytes"),
)


@dataclass(frozen=True)
class Series:
    """One workload at each of its flush rates, from the fewest flushes up."""

    name: str
    decisions: list[Decision]

    def rankings(self, modelled: bool) -> list[Ranking | None]:
        return [one.modelled if modelled else one.passing for one in self.decisions]

    def steady_winners(self, modelled: bool) -> list[str]:
        """Those that lead or tie at every rate that has a winner."""
        first, *others = (_names(ranking) for ranking in self.rankings(modelled) if ranking)
        return [name for name in first if all(name in names for names in others)]

    def changes(self, modelled: bool = False) -> bool | None:
        """None unless two rates have a winner."""
        if sum(ranking is not None for ranking in self.rankings(modelled)) < 2:
            return None
        return not self.steady_winners(modelled)

    def sentence(self, modelled: bool = False) -> str:
        rankings, changes = self.rankings(modelled), self.changes(modelled)
        kind = "modelled" if modelled else self.decisions[0].contest.measure.kind
        rates: dict[str, list[str]] = {}
        for decision, ranking in zip(self.decisions, rankings, strict=True):
            names = (
                listed(_names(ranking)) + " (a tie)" * _is_tie(ranking) if ranking else "no winner"
            )
            rates.setdefault(names, []).append(_rate(decision))
        each = "; ".join(f"{names} with {listed(at)}" for names, at in rates.items())
        if changes is None:
            return f"Fewer than two flush rates have a {kind} winner: {each}."
        unsure = any(one and one.sureness in ("untested", "likely") for one in rankings)
        doubt = " With so few repetitions, that may be noise." * unsure
        if changes:
            verb = "seems to change" if unsure else "changes"
            return f"The {kind} winner {verb} with the flush rate: {each}.{doubt}"
        if len({frozenset(_names(one)) if one else None for one in rankings}) == 1:
            low, high = (_flushes(self.decisions[end]) for end in (0, -1))
            each = f"{next(iter(rates))} at each of {len(rankings)} rates"
            each += f", from {low:,} to {high:,} flushes"
        elif any(map(_is_tie, rankings)):
            steady = listed(self.steady_winners(modelled))
            return f"At no flush rate is {steady} clearly beaten ({kind}): {each}.{doubt}"
        where = ", where there is one" * (None in rankings)
        return f"The {kind} winner does not change with the flush rate{where}: {each}.{doubt}"


def series_of(decisions: list[Decision]) -> list[Series]:
    """For the workloads that write. Rates that gave the same requests count once."""
    groups: dict[tuple[object, ...], dict[str, Decision]] = {}
    for decision in decisions:
        contest, first = decision.contest, decision.contest.workload.first
        name = workload_name(decision)
        designs = frozenset(one.design for one in contest.entrants + contest.unfinished)
        key = name, designs, contest.measure, *(first.get(column) for column in _SAME)
        if first["writes"]:
            groups.setdefault(key, {}).setdefault(first["stream_sha256"], decision)
    return [
        Series(str(key[0]), sorted(group.values(), key=_flushes)) for key, group in groups.items()
    ]


def workload_name(decision: Decision) -> str:
    """Without the flush rate."""
    contest = decision.contest
    name = _SWEPT_RATE.sub("", contest.workload.first["comparison"])
    return name + f" in {contest.runtime}" * (contest.runtime != "native")


def _rate(decision: Decision) -> str:
    count, policy = _flushes(decision), decision.contest.workload.first["flush_policy"]
    policy = "its own" if policy == str(FlushPolicy("own")) else policy
    return f"{count:,} flush{'es' * (count != 1)} ({policy})"


def _flushes(decision: Decision) -> int:
    return int(decision.contest.workload.first.get("flushes", 0))


def _names(ranking: Ranking) -> list[str]:
    return [winner.design for winner in ranking.winners]


def _is_tie(ranking: Ranking | None) -> bool:
    return ranking is not None and ranking.sureness == "tie"
