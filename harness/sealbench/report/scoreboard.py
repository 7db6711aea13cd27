"""All of a report's decisions, and the terms in which each part of the answer speaks of them."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from sealbench.report import phrases
from sealbench.report.decisions import Decision
from sealbench.report.flush_rates import Series, series_of, workload_name
from sealbench.report.formats import listed
from sealbench.report.ranking import Ranking

_MOST_TALLIED = 4


@dataclass(frozen=True)
class Scoreboard:
    decisions: list[Decision]
    required: list[str]

    @cached_property
    def series(self) -> list[Series]:
        return series_of(self.decisions)

    @cached_property
    def by_checks(self) -> bool:
        """With no check to go by, the plain ranking is all that there is."""
        return bool(self.required) or any(decision.passing for decision in self.decisions)

    def ranking(self, decision: Decision) -> Ranking | None:
        """The one that the answer goes by."""
        return decision.passing if self.by_checks else decision.overall

    @cached_property
    def contested(self) -> list[Decision]:
        """A design that ran alone has won nothing."""
        return [d for d in self.decisions if len(d.contest.entrants) > 1] or self.decisions

    @property
    def has_rivals(self) -> bool:
        return any(len(decision.contest.entrants) > 1 for decision in self.decisions)

    @cached_property
    def has_experiments(self) -> bool:
        """Wins over different fields of designs do not add up."""
        return len({d.contest.workload.first["experiment"] for d in self.contested}) > 1

    @cached_property
    def main(self) -> Decision | None:
        """The only contest, or that of the only workload at its own flush rate."""
        if len(self.contested) == 1:
            return self.contested[0]
        own = [d for d in self.contested if "sweep_flush_every" not in d.contest.workload.first]
        is_one = len(own) == len(set(map(workload_name, self.contested))) == 1
        return own[0] if is_one and self.ranking(own[0]) else None

    @cached_property
    def profiles(self) -> list[str]:
        """Those under which some contest may have a winner."""
        return list(dict.fromkeys(p for d in self.contested if d.qualified for p in d.modelled))

    @property
    def goal(self) -> str:
        """What a winner has to do."""
        return f"pass {listed(self.required)}" if self.required else "protect"

    def title(self, decision: Decision, plural: bool = False) -> str:
        """As in "the fastest that protects"."""
        best = f"the {phrases.superlative(decision.contest.measure)}"
        if not self.by_checks:
            return best
        if plural:
            return f"{best} that {self.goal}"
        return f"{best} that {f'passes {listed(self.required)}' if self.required else 'protects'}"


def tally(decisions: list[Decision], ranking_of: Callable[[Decision], Ranking | None]) -> str:
    """As in "a in 3 and a tie in 1"."""
    rankings = [ranking for ranking in map(ranking_of, decisions) if ranking]
    wins = Counter(one.leader.design for one in rankings if one.sureness != "tie")
    leading = wins.most_common(_MOST_TALLIED - (len(wins) > _MOST_TALLIED))
    others = wins.total() - sum(count for _, count in leading)
    rest = ("others", others), ("a tie", len(rankings) - wins.total())
    unwon = Counter(no_winner(one) for one in decisions if not ranking_of(one))
    counts = [*leading, *rest, *unwon.items()]
    return listed([f"{name} in {count}" for name, count in counts if count])


def modelled_tally(decisions: list[Decision], profile: str) -> str:
    """Empty if none was priced under it."""
    priced = [decision for decision in decisions if profile in decision.modelled]
    return tally(priced, lambda decision: decision.modelled[profile])


def no_winner(decision: Decision) -> str:
    return "none" if decision.all_failed else "unknown"


def basis(decisions: list[Decision]) -> str:
    """What they were ranked by. All have the same kind of measure."""
    kind = decisions[0].contest.measure.kind
    once = all(one.runs.count == 1 for d in decisions for one in d.contest.entrants)
    return kind + " once" * (once and kind == "measured")
