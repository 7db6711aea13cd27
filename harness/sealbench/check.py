"""The conformance suite for one spec, with a failure cut down until it can be read."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from sealbench.catalog import catalog, resolve
from sealbench.conformance import Operation, Subject, random_operations
from sealbench.errors import Error
from sealbench.specs import design_of

# Shrinking stops here even if more could go, so that a failure is always reported.
_MAX_TRIALS = 400


@dataclass(frozen=True)
class Verdict:
    subject: Subject | None  # None if it could not even be formatted.
    operations_run: int
    failure: str = ""
    sequence: tuple[Operation, ...] = ()


def check(spec: str, runtime: str, seed: int, scratch: Path) -> Verdict:
    design = catalog(runtime).designs[design_of(resolve(spec, runtime).resolved)]
    scale_down = min((case.scale_down for case in design.conformance), default=1)
    try:
        subject = Subject.sized(spec, runtime, scale_down, scratch)
    except Error as error:
        return Verdict(None, 0, f"formatting failed: {error}")
    operations = random_operations(seed, scale_down)
    shrinker = _Shrinker(lambda candidate: subject.execute(candidate, scratch))
    if not shrinker.fails(operations):
        return Verdict(subject, len(operations))
    reached = len(shrinker.sequence)
    shrinker.shrink()
    return Verdict(subject, reached, shrinker.failure, tuple(shrinker.sequence))


class _Shrinker:
    def __init__(self, execute: Callable[[Iterator[Operation]], object]) -> None:
        self.sequence: list[Operation] = []
        self.failure = ""
        self._execute = execute
        self._trials = 0

    def fails(self, candidate: list[Operation]) -> bool:
        """If it does, it becomes the sequence, up to the operation that failed."""
        if self._trials == _MAX_TRIALS:
            return False
        self._trials += 1
        remaining = iter(candidate)
        try:
            self._execute(remaining)
        except Error as error:
            self.sequence = candidate[: len(candidate) - len(list(remaining))]
            self.failure = str(error)
            return True
        return False

    def shrink(self) -> None:
        before = None
        while before != self.sequence:
            before = self.sequence
            self._drop_operations()
            self._narrow_ranges()

    def _drop_operations(self) -> None:
        length = len(self.sequence)
        while length := length // 2:
            start = 0
            while start < len(self.sequence):
                if not self.fails(self.sequence[:start] + self.sequence[start + length :]):
                    start += length

    def _narrow_ranges(self) -> None:
        index = 0
        while index < len(self.sequence):
            whole = self.sequence[index]
            half = whole.count // 2
            halves = [
                replace(whole, count=half),
                replace(whole, first=whole.first + half, count=whole.count - half),
            ]
            before, after = self.sequence[:index], self.sequence[index + 1 :]
            if not (half and any(self.fails([*before, part, *after]) for part in halves)):
                index += 1
