"""All that a report says, from one or more folders. The page, the terminal and the JSON show it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from sealbench.attack.scripts import builtin_scripts
from sealbench.guarantees import Guarantees, parse_checks
from sealbench.missing_checks import Checker
from sealbench.report import screening
from sealbench.report.answer import Answer, answer_to
from sealbench.report.conditions import run_conditions
from sealbench.report.contestants import Prices
from sealbench.report.contests import contests_of
from sealbench.report.gaps import Gap, gaps_in, is_this_build
from sealbench.report.rows import Rows
from sealbench.report.summary import WorkloadSummary, summarise
from sealbench.results import (
    Run,
    distinct_folders,
    has_results,
    joined,
    load_attacks,
    load_checks,
    load_crashes,
    load_modelled,
    load_run,
)
from sealbench.run_folder import RunFolder
from sealbench.speed.ratios import Group, speed_groups


@dataclass(frozen=True)
class Question:
    baseline: str | None = None
    required: list[str] = field(default_factory=list)  # As typed. By default, the runs' own.
    attack_leaders: bool = True


@dataclass(frozen=True)
class Report:
    runs: list[Run]
    conditions: list[str]
    workloads: list[WorkloadSummary]
    attacks: list[str]  # All that there are.
    answer: Answer
    gaps: list[Gap]
    checker: Checker

    @property
    def guarantees(self) -> Guarantees:
        return self.checker.guarantees

    @cached_property
    def speed(self) -> list[Group]:
        return [group for run in self.runs for group in speed_groups(run)]

    def keep_checks(self, folder: RunFolder) -> None:
        """Those that it ran, so that the run's folder answers alike on another machine."""
        if (self.checker.cells or self.checker.explorations) and all(map(is_this_build, self.runs)):
            cells, explorations = load_checks(folder.path)
            cells += [one for one in self.checker.cells if one not in cells]
            explorations += [one for one in self.checker.explorations if one not in explorations]
            folder.save_checks(cells, explorations)


def load_folders(folders: list[Path]) -> tuple[list[Run], Guarantees]:
    """A folder may hold measurements, attacks and crashes, or any of them."""
    paths = distinct_folders(folders)
    runs = [
        load_run(path)
        for path in paths
        if has_results(path) or not (load_attacks(path) or load_crashes(path))
    ]
    return runs, Guarantees.of_folders(*paths)


def make_report(
    runs: list[Run],
    guarantees: Guarantees,
    question: Question,
    on_progress: Callable[[str], object],
) -> Report:
    attacks = list(dict.fromkeys([*builtin_scripts(), *guarantees.attacks]))
    required = parse_checks(question.required, attacks) or _required_by(runs)
    checker = Checker(guarantees, on_progress)
    conditions, workloads = [], []
    if runs:
        results = joined([run.results for run in runs])
        workloads = summarise(results, question.baseline, _prices(runs))
        conditions = run_conditions(results)
    contests = list(contests_of(workloads))
    screening.check_required(checker, contests, required)
    if question.attack_leaders:
        screening.attack_leaders(checker, contests, required)
    answer = answer_to(contests, required, guarantees, attacks)
    gaps = list(gaps_in(answer, runs, checker, question.attack_leaders))
    return Report(runs, conditions, workloads, attacks, answer, gaps, checker)


def _prices(runs: list[Run]) -> Prices:
    """Of the runs with several profiles. Their results have only the first."""
    prices: Prices = {}
    for run in runs:
        if (table := load_modelled(Path(run.name))) is not None:
            for row in map(Rows.of(table).row, range(len(table))):
                by_profile = prices.setdefault((run.name, row["measurement_id"]), {})
                by_profile[row["modelled_profile"]] = row
    return prices


def _required_by(runs: list[Run]) -> list[str]:
    stored = (run.manifest.get("require") for run in runs)
    names = (str(name) for names in stored if isinstance(names, list) for name in names)
    return list(dict.fromkeys(names))
