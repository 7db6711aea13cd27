"""A contest is a comparison within one run and runtime. Checks decide who may win it."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from sealbench.guarantees import Guarantees, Standing
from sealbench.report.contestants import Contestant
from sealbench.report.ranking import HOST_TRAFFIC, Measure, Ranking, rank, speed_measure
from sealbench.report.summary import WorkloadSummary

# What it takes to protect, unless the user requires something else: the host can neither read
# data, nor change it, nor put an old block back.
PROTECTION = ["snoop", "tamper", "replay"]


@dataclass(frozen=True, eq=False)
class Contest:
    name: str
    workload: WorkloadSummary
    entrants: list[Contestant]

    @property
    def runtime(self) -> str:
        return self.entrants[0].origin["runtime"]

    @property
    def unfinished(self) -> list[Contestant]:
        return [c for c in self.workload.unfinished if _site(c) == _site(self.entrants[0])]

    @cached_property
    def measure(self) -> Measure:
        speed = speed_measure("measured", self.workload.paced)
        return speed if speed.ordered(self.entrants) else HOST_TRAFFIC

    @property
    def model(self) -> Measure:
        return speed_measure("modelled", self.workload.paced)


def contests_of(workloads: list[WorkloadSummary]) -> Iterator[Contest]:
    for workload in workloads:
        groups: dict[tuple[str, str], list[Contestant]] = {}
        for contestant in workload.contestants:
            if not contestant.is_limit:
                groups.setdefault(_site(contestant), []).append(contestant)
        several_runs = len({run for run, _ in groups}) > 1
        several_runtimes = len({runtime for _, runtime in groups}) > 1
        for (run, runtime), entrants in groups.items():
            name = workload.name + f" in {runtime}" * (several_runtimes or runtime != "native")
            yield Contest(name + f" [{run}]" * several_runs, workload, entrants)


def _site(contestant: Contestant) -> tuple[str, str]:
    return contestant.origin["run"], contestant.origin["runtime"]


@dataclass(frozen=True)
class Exclusion:
    contestant: Contestant
    shortfalls: dict[str, Standing]  # By check.

    @property
    def failed(self) -> bool:
        """If not, it is merely unknown whether it passes."""
        return any(standing.outcome == "failed" for standing in self.shortfalls.values())


@dataclass(frozen=True)
class Decision:
    contest: Contest
    overall: Ranking | None  # Of all the entrants.
    passing: Ranking | None  # These two are of those that pass the checks.
    modelled: Ranking | None
    excluded: list[Exclusion]
    unchecked_rivals: list[Contestant]  # They might win, if they turned out to pass.


def decide(contest: Contest, guarantees: Guarantees, required: list[str]) -> Decision:
    """What is required must be shown. Otherwise an unchecked rival leaves the contest open."""
    checks = required or PROTECTION
    passing, excluded = [], []
    for entrant in contest.entrants:
        standings = {name: standing_of(entrant, name, guarantees) for name in checks}
        if shortfalls := {name: s for name, s in standings.items() if s.outcome != "passed"}:
            excluded.append(Exclusion(entrant, shortfalls))
        else:
            passing.append(entrant)
    unchecked = [exclusion.contestant for exclusion in excluded if not exclusion.failed]

    def ranked(measure: Measure) -> tuple[Ranking | None, list[Contestant]]:
        ranking = rank(passing, measure)
        rivals = [
            one
            for one in measure.ordered(unchecked)
            if not (ranking and measure.beats(ranking.leader, one))
        ]
        return None if rivals and not required else ranking, rivals

    (best, rivals), (modelled, _) = ranked(contest.measure), ranked(contest.model)
    overall = rank(contest.entrants, contest.measure)
    return Decision(contest, overall, best, modelled, excluded, rivals)


def winners_of(decisions: list[Decision], overall: bool) -> list[Contestant]:
    """Those that pass, by their wins; with `overall`, the best of all designs; and the model's."""

    def by_wins(rankings: Iterable[Ranking | None]) -> list[Contestant]:
        winners = [one for ranking in rankings if ranking for one in ranking.winners]
        by_spec = {one.resolved: one for one in winners}
        return [by_spec[spec] for spec, _ in Counter(o.resolved for o in winners).most_common()]

    found = by_wins(decision.passing for decision in decisions)
    found += by_wins(decision.overall for decision in decisions if overall)[:1]
    found += by_wins(decision.modelled for decision in decisions)
    return list({one.resolved: one for one in found}.values())


def standing_of(entrant: Contestant, check: str, guarantees: Guarantees) -> Standing:
    standing = guarantees.standing(entrant.resolved, check)
    # No crash or attack outgrows the spare space between two flushes, but a workload can.
    outgrew = check in ("atomicity", "eviction") and entrant.median("early_commits") > 0
    if outgrew and standing.outcome != "failed":
        reason = "it ran out of spare space between flushes, and committed early"
        return Standing("failed", f"{reason}; flush more often, or raise spare=")
    return standing
