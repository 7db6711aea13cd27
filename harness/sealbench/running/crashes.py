"""A suite's crash explorations. Each design's is saved and resumed as a measurement is."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from sealbench.crash import explore
from sealbench.plan import Plan
from sealbench.run_folder import RunFolder
from sealbench.running.record import Record, Row, clocked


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
    if not crashes:
        return []
    records = folder.records()
    for number, planned in enumerate(crashes, 1):
        if planned.id in wanted and planned.id not in records:
            on_progress(f"Cutting the power: design {number} of {len(crashes)}")
            records[planned.id] = clocked(partial(_run, planned))
            folder.save_record(planned.id, records[planned.id])
    if explorations := [records[one.id].columns for one in crashes if one.id in records]:
        folder.save_crashes(explorations)
    return explorations


def _run(planned: PlannedCrashes) -> Record:
    return Record(explore(planned.design, planned.states, planned.seed).as_json())
