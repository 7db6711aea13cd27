"""A suite's attacks and crash explorations are saved and resumed as measurements are."""

from collections.abc import Callable, Sequence
from typing import Protocol

from sealbench.run_folder import RunFolder
from sealbench.running.record import Record, Row, clocked


class PlannedCheck(Protocol):
    @property
    def id(self) -> str: ...

    def run(self) -> Record: ...


def run_missing(
    checks: Sequence[PlannedCheck],
    folder: RunFolder,
    wanted: set[str],
    on_start: Callable[[str], object],
) -> list[Row]:
    """Runs the wanted ones that the folder lacks, and returns the results of all that it holds.

    `on_start` hears which is next, as in "2 of 5".
    """
    records = folder.records() if checks else {}
    for number, check in enumerate(checks, 1):
        if check.id in wanted and check.id not in records:
            on_start(f"{number} of {len(checks)}")
            records[check.id] = clocked(check.run)
            folder.save_record(check.id, records[check.id])
    return [records[check.id].columns for check in checks if check.id in records]
