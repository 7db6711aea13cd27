"""Who leads a group of contestants on one figure, by how much and how surely."""

from dataclasses import dataclass, field
from typing import Literal

from sealbench import statistics
from sealbench.report.contestants import Contestant
from sealbench.statistics import Estimate

# "likely" has an interval with too little confidence, and "untested" has none.
Sureness = Literal["exact", "sure", "likely", "untested", "tie", "alone"]

# Counted and modelled figures have no noise, but a lead this small decides nothing.
EXACT_TIE = 0.01


@dataclass(frozen=True)
class Measure:
    kind: Literal["measured", "counted", "modelled"]
    columns: tuple[str, ...]  # They are added up.
    higher_wins: bool

    def of(self, contestant: Contestant) -> float:
        return sum(map(contestant.median, self.columns))

    def ordered(self, contestants: list[Contestant]) -> list[Contestant]:
        """The best first, of those that have the figure."""
        ranked = (contestant for contestant in contestants if self.of(contestant) >= 0)
        return sorted(ranked, key=self.of, reverse=self.higher_wins)

    def advantage(self, one: Contestant, other: Contestant) -> Estimate:
        """Over 1 if `one` does better. Times are paired by repetition."""
        over, under = (one, other) if self.higher_wins else (other, one)
        if self.kind == "measured":
            return statistics.median_ratio(self._pairs(over, under))
        if self.of(under) == 0:
            return Estimate(float("inf") if self.of(over) else 1, 1)
        return Estimate(self.of(over) / self.of(under), 1)

    def beats(self, one: Contestant, other: Contestant) -> bool:
        factor = self.advantage(one, other)
        if self.kind != "measured":
            return factor.value > 1 + EXACT_TIE
        if factor.has_interval:
            return factor.low > 1
        pairs = self._pairs(*((one, other) if self.higher_wins else (other, one)))
        return min(pairs, default=0) > 1 + statistics.NOISY_REACH

    def _pairs(self, over: Contestant, under: Contestant) -> list[float]:
        return statistics.paired_ratios(over.runs, under.runs, self.columns[0])


def speed_measure(kind: Literal["measured", "modelled"], paced: bool) -> Measure:
    return Measure(kind, (f"{kind}_busy_percent" if paced else f"{kind}_mb_s",), not paced)


HOST_TRAFFIC = Measure("counted", ("host_read_bytes", "host_write_bytes"), higher_wins=False)


@dataclass(frozen=True)
class Ranking:
    measure: Measure
    order: list[Contestant]
    winners: list[Contestant]  # The first, and all that it does not beat.
    sureness: Sureness
    rival: Contestant | None = None  # The best that ties with the first, or else the second.
    factor: Estimate = field(default_factory=Estimate)  # The first's advantage over it.

    @property
    def leader(self) -> Contestant:
        return self.order[0]


def rank(contestants: list[Contestant], measure: Measure) -> Ranking | None:
    """None if none has the figure."""
    if not (order := measure.ordered(contestants)):
        return None
    leader, *others = order
    if not others:
        return Ranking(measure, order, order, "alone")
    tied = [other for other in others if not measure.beats(leader, other)]
    rival = (tied or others)[0]
    sureness = "tie" if tied else _sureness(measure, leader, others)
    factor = measure.advantage(leader, rival)
    return Ranking(measure, order, [leader, *tied], sureness, rival, factor)


def _sureness(measure: Measure, leader: Contestant, others: list[Contestant]) -> Sureness:
    """That of its least certain lead."""
    if measure.kind != "measured":
        return "exact"
    leads = [measure.advantage(leader, other) for other in others]
    if not all(lead.has_interval for lead in leads):
        return "untested"
    return "sure" if all(lead.confidence >= statistics.CONFIDENCE for lead in leads) else "likely"
