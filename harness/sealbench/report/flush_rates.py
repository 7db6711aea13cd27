"""Whether the winner of a workload depends on how often it flushes."""

import re
from dataclasses import dataclass

from sealbench.columns import SHARED_SETUP
from sealbench.report import phrases
from sealbench.report.decisions import Decision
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
    """One workload of one run at each of its flush rates, from the fewest flushes up.

    A `profile` asks about the modelled rankings.
    """

    name: str
    decisions: list[Decision]
    is_erratic: bool  # Rates that gave the same requests have no winner in common.

    @property
    def profiles(self) -> list[str]:
        return list(dict.fromkeys(profile for one in self.decisions for profile in one.modelled))

    def rankings(self, profile: str = "") -> list[Ranking | None]:
        return [one.modelled.get(profile) if profile else one.passing for one in self.decisions]

    def changes(self, profile: str = "") -> bool | None:
        """None unless two rates have a winner."""
        won = list(filter(None, self.rankings(profile)))
        return not _steady_winners(won) if len(won) > 1 else None

    def sentence(self, profile: str = "") -> str:
        rankings, changes = self.rankings(profile), self.changes(profile)
        kind = "modelled" if profile else self.decisions[0].contest.measure.kind
        rates: dict[str, list[str]] = {}
        for decision, ranking in zip(self.decisions, rankings, strict=True):
            names = phrases.winners_or_tie(ranking) if ranking else "no winner"
            rates.setdefault(names, []).append(_rate(decision))
        each = "; ".join(f"{names} with {listed(at)}" for names, at in rates.items())
        if changes is None:
            return f"Fewer than two flush rates have a {kind} winner: {each}."
        won = list(filter(None, rankings))
        unsure = any(ranking.may_be_noise for ranking in won)
        doubt = " With so few repetitions, that may be noise." * unsure
        if changes:
            verb = "seems to change" if unsure else "changes"
            return f"The {kind} winner {verb} with the flush rate: {each}.{doubt}"
        if len(rates) == 1:
            low, high = (_flushes(self.decisions[end]) for end in (0, -1))
            each = f"{next(iter(rates))} at each of {len(rankings)} rates"
            each += f", from {low:,} to {high:,} flushes"
        if any(ranking.sureness == "tie" for ranking in won):
            steady = " or ".join(_steady_winners(won))
            return f"At no flush rate is {steady} clearly beaten ({kind}): {each}.{doubt}"
        where = ", where there is one" * (None in rankings)
        return f"The {kind} winner does not change with the flush rate{where}: {each}.{doubt}"


def series_of(decisions: list[Decision]) -> list[Series]:
    """For the workloads that write. Rates that gave the same requests count once."""
    several_runs = len({decision.contest.run for decision in decisions}) > 1
    groups: dict[tuple[object, ...], dict[str, list[Decision]]] = {}
    for decision in decisions:
        contest, first = decision.contest, decision.contest.workload.first
        name = workload_name(decision) + f" [{contest.run}]" * several_runs
        designs = frozenset(one.design for one in contest.entrants + contest.unfinished)
        key = name, designs, contest.measure, *(first.get(column) for column in _SAME)
        if first["writes"]:
            groups.setdefault(key, {}).setdefault(first["stream_sha256"], []).append(decision)
    return [_series(str(key[0]), list(group.values())) for key, group in groups.items()]


def _series(name: str, by_requests: list[list[Decision]]) -> Series:
    won = ([one.passing for one in alike if one.passing] for alike in by_requests)
    is_erratic = any(rankings and not _steady_winners(rankings) for rankings in won)
    return Series(name, sorted((alike[0] for alike in by_requests), key=_flushes), is_erratic)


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


def _steady_winners(rankings: list[Ranking]) -> list[str]:
    """Those that lead or tie in every one."""
    first, *others = ([winner.design for winner in ranking.winners] for ranking in rankings)
    return [name for name in first if all(name in names for names in others)]
