"""All that a report says, from one or more folders. The page, the terminal and the JSON show it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from sealbench.attack.scripts import builtin_scripts
from sealbench.checker import Checker
from sealbench.guarantees import Guarantees, parse_checks
from sealbench.report import screening
from sealbench.report.answer import Answer
from sealbench.report.conditions import run_conditions
from sealbench.report.contests import contests_of, decide
from sealbench.report.gaps import gaps_in, is_this_build
from sealbench.report.summary import WorkloadSummary, summarise
from sealbench.results import (
    Run,
    distinct_folders,
    has_results,
    joined,
    load_attacks,
    load_checks,
    load_crashes,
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
    answer: Answer
    checker: Checker

    @cached_property
    def speed(self) -> list[Group]:
        return [group for run in self.runs for group in speed_groups(run)]

    def keep_checks(self, folder: RunFolder) -> None:
        """Those that it ran, so that the run's folder answers alike on another machine."""
        if (self.checker.cells or self.checker.explorations) and all(map(is_this_build, self.runs)):
            cells, explorations = load_checks(folder.path)
            folder.save_checks(cells + self.checker.cells, explorations + self.checker.explorations)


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
    if not runs:
        return Report([], [], [], Answer([], guarantees, required, attacks), checker)
    results = joined([run.results for run in runs])
    workloads = summarise(results, question.baseline)
    contests = list(contests_of(workloads))
    screening.check_required(checker, contests, required)
    if question.attack_leaders:
        screening.attack_leaders(checker, contests, required)
    decisions = [decide(contest, guarantees, required) for contest in contests]
    answer = Answer(decisions, guarantees, required, attacks)
    answer.gaps.extend(gaps_in(answer, runs, checker, question.attack_leaders))
    return Report(runs, run_conditions(results), workloads, answer, checker)


def _required_by(runs: list[Run]) -> list[str]:
    stored = (run.manifest.get("require") for run in runs)
    names = (str(name) for names in stored if isinstance(names, list) for name in names)
    return list(dict.fromkeys(names))
