"""A suite's crash explorations: one check for each design."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass

from sealbench.crash import explore
from sealbench.plan import Plan
from sealbench.run_folder import RunFolder
from sealbench.running.checks import run_missing
from sealbench.running.record import Record, Row


@dataclass(frozen=True)
class PlannedCrashes:
    design: str
    entered_as: str
    experiments: frozenset[str]  # That asked for it.
    states: int
    seed: int

    name = "crash"

    @property
    def id(self) -> str:
        return "crash-" + hashlib.sha256(self.design.encode()).hexdigest()[:16]

    def run(self) -> Record:
        return Record(explore(self.design, self.states, self.seed).as_json())


def plan_crashes(plan: Plan) -> list[PlannedCrashes]:
    """Once for each design. The explorer is in the native worker, which has no real system."""
    return [
        PlannedCrashes(
            design,
            asking[0].entered_as,
            frozenset(one.settings.experiment for one in asking),
            max(one.settings.crash_states for one in asking),
            plan.suite.seed,
        )
        for design, asking in plan.by_design(lambda settings: settings.crash_states > 0).items()
        if not asking[0].spec.is_real_system
    ]


def run_crashes(
    crashes: list[PlannedCrashes],
    folder: RunFolder,
    wanted: set[str],
    on_progress: Callable[[str], object],
) -> list[Row]:
    """The explorations so far, as `sealbench crash --json` prints them."""
    explorations = run_missing(
        crashes, folder, wanted, lambda which: on_progress(f"Cutting the power: design {which}")
    )
    if explorations:
        folder.save_crashes(explorations)
    return explorations
