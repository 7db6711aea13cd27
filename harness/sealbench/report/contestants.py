"""One design's repetitions, in one comparison of one run."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property

from sealbench import statistics
from sealbench.report.formats import problems_of
from sealbench.report.rows import Rows
from sealbench.results import numbers
from sealbench.statistics import Estimate

_ORIGIN = ("design", "design_resolved", "runtime", "run", "machine", "build")


@dataclass(frozen=True, eq=False)
class Contestant:
    label: str
    origin: dict[str, str]
    runs: Rows  # Only those that succeeded.
    problems: list[str]
    baseline: "Contestant | None" = None  # From the same run, unless it has none or this is it.
    is_baseline: bool = False
    _estimates: dict[str, Estimate] = field(default_factory=dict)

    @property
    def design(self) -> str:
        return self.origin["design"]

    @property
    def resolved(self) -> str:
        return self.origin["design_resolved"]

    @property
    def is_limit(self) -> bool:
        return any(self.runs.distinct("is_limit"))

    @cached_property
    def profile(self) -> str:
        """Of its modelled figures, if it has any."""
        return str(next(iter(self.runs.distinct("modelled_profile")), ""))

    def estimate(self, column: str) -> Estimate:
        if column not in self._estimates:
            self._estimates[column] = statistics.median(numbers(self.runs, column))
        return self._estimates[column]

    def ratio(self, column: str) -> Estimate:
        """To the baseline, paired by repetition."""
        if self.baseline is None or not self.estimate(column).repetitions:
            return Estimate()
        pairs = statistics.paired_ratios(self.runs, self.baseline.runs, column)
        return statistics.median_ratio(pairs)

    def median(self, column: str) -> float:
        """NaN if it was not observed."""
        return self.estimate(column).value

    def counts(self, endings: tuple[str, ...]) -> list[float]:
        """The counters that it reports, of those whose names end so."""
        medians = (self.median(name) for name in self.runs if name.endswith(endings))
        return [median for median in medians if not math.isnan(median)]


def contestants_of(
    rows: Rows, baseline: str | None, label_runtimes: bool, label_runs: bool
) -> list[Contestant]:
    """Rows of different runs are never repetitions, so these must be of one."""
    found = []
    for runs in rows.grouped(rows["design"], rows["runtime"]):
        origin = {name: runs[name][0] for name in _ORIGIN}
        label = origin["design"] + f" ({origin['runtime']})" * label_runtimes
        label += f" [{origin['run']}]" * label_runs
        found.append(Contestant(label, origin, runs.where("status", "ok"), problems_of(runs)))
    finished = [contestant for contestant in found if contestant.runs.count]
    chosen = statistics.choose_baseline([contestant.design for contestant in finished], baseline)
    if chosen is None or len(finished) < 2:
        return found
    reference = finished[chosen]
    return [
        replace(c, is_baseline=True) if c is reference else replace(c, baseline=reference)
        for c in found
    ]
