"""Seeded random operations on a device, checked against a reference model.

The budget is small enough that caches evict, indexes compact and logs get cleaned.
"""

import random
import tempfile
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from sealbench.catalog import resolve
from sealbench.device import COMMAND_BLOCKS, Device, create_device, open_device, worker_of
from sealbench.errors import BudgetError, Error, RefusedError
from sealbench.running.scratch import IMAGES_PREFIX
from sealbench.units import BLOCK_SIZE, KEY_BYTES, format_size

_CAPACITY_BLOCKS = 9000
_OPERATIONS_PER_MOUNT = 1500
_SMALLEST_BUDGET = 2**19
_KEY = bytes(range(KEY_BYTES))


class ConformanceError(Error):
    """The device did something that no correct design may do."""


@dataclass(frozen=True)
class Operation:
    """`close` and `crash` are followed by a reopen, and a check of every block."""

    action: Literal["write", "read", "trim", "flush", "idle", "close", "crash"]
    first: int = 0
    count: int = 0

    def __str__(self) -> str:
        return f"{self.action}({self.first}, {self.count})" if self.count else f"{self.action}()"


@dataclass(frozen=True)
class Subject:
    spec: str
    runtime: str
    capacity_blocks: int
    memory_bytes: int

    @classmethod
    def sized(cls, spec: str, runtime: str, scale_down: int, scratch: Path) -> "Subject":
        """With the smallest budget, of the powers of two, under which it formats."""
        memory_bytes = _SMALLEST_BUDGET
        while True:
            subject = cls(spec, runtime, _CAPACITY_BLOCKS // scale_down, memory_bytes)
            try:
                subject.execute([], scratch)
            except BudgetError:
                memory_bytes *= 2
                if memory_bytes > 2**30:
                    raise
            else:
                return subject

    def execute(self, operations: Iterable[Operation], scratch: Path) -> Counter[str]:
        """On a new image. Returns the counters of all its mounts."""
        with tempfile.TemporaryDirectory(prefix=IMAGES_PREFIX, dir=scratch) as folder:
            run = _Run(self, Path(folder, "disk.img"))
            try:
                for operation in operations:
                    run.apply(operation)
            finally:
                run.device.crash()
        return run.counters


def run_conformance(
    spec: str, scratch: Path, *, runtime: str = "native", seed: int = 1, scale_down: int = 1
) -> Counter[str]:
    subject = Subject.sized(spec, runtime, scale_down, scratch)
    return subject.execute(random_operations(seed, scale_down), scratch)


def random_operations(seed: int, scale_down: int) -> list[Operation]:
    rng, capacity = random.Random(seed), _CAPACITY_BLOCKS // scale_down
    operations = [Operation("write", 0, capacity * 3 // 4)]
    # Some mounts flush often, and some almost never.
    for mount, flush_chance in enumerate((0.03, 0.0005, 0.005) * 2):
        for _ in range(_OPERATIONS_PER_MOUNT // scale_down):
            if rng.random() < flush_chance:
                operations += [Operation("flush"), Operation("idle")]
            else:
                operations.append(_random_request(rng, capacity))
        operations.append(Operation("close" if mount % 2 else "crash"))
    return operations


def _random_request(rng: random.Random, capacity: int) -> Operation:
    longest = rng.choices((1, 8, capacity // 60, capacity // 6), weights=(600, 370, 29, 1))[0]
    # Hot spots at both ends, where blocks are rewritten while they are still cached.
    first = (rng.randrange(-40, 40) if rng.random() < 0.2 else rng.randrange(capacity)) % capacity
    count = min(rng.randint(1, max(longest, 1)), capacity - first)
    choice = rng.random()
    return Operation(
        "write" if choice < 0.64 else "read" if choice < 0.98 else "trim", first, count
    )


def counters_of(device: Device) -> dict[str, int]:
    return {name: int(value) for name, value in worker_of(device).call("counters").items()}


def _contents(block: int, version: int) -> bytes:
    stamp = version.to_bytes(8, "little") + (block if version else 0).to_bytes(8, "little")
    return stamp * (BLOCK_SIZE // len(stamp))


class _Run:
    """The model: the version of each block now and when last made durable. Version 0 is zeros."""

    def __init__(self, subject: Subject, image: Path) -> None:
        self.counters: Counter[str] = Counter()
        self._subject, self._image = subject, image
        self._recovery = resolve(subject.spec, subject.runtime).recovery
        self._current = [0] * subject.capacity_blocks
        self._durable = list(self._current)
        self._since_durable: list[tuple[range, int]] = []
        self._last_version = 0
        self.device = create_device(
            subject.spec,
            image,
            key=_KEY,
            capacity=subject.capacity_blocks * BLOCK_SIZE,
            runtime=subject.runtime,
            memory=subject.memory_bytes,
        )

    def apply(self, operation: Operation) -> None:
        blocks = range(operation.first, operation.first + operation.count)
        match operation.action:
            case "write":
                self._last_version += 1
                for at in range(0, len(blocks), COMMAND_BLOCKS):
                    self._write(blocks[at : at + COMMAND_BLOCKS])
            case "trim":
                self.device.trim(blocks.start, len(blocks))
                self._record(blocks, 0)
            case "read":
                self._expect_current(blocks, self._versions(blocks))
            case "flush":
                self.device.flush()
                if self._recovery != "last-close":
                    self._now_durable()
            case "idle":
                worker_of(self.device).call("idle")
            case "close" | "crash":
                self._reopen(crash=operation.action == "crash")

    def _write(self, blocks: range) -> None:
        data = b"".join(_contents(block, self._last_version) for block in blocks)
        try:
            self.device.write(blocks.start, data)
        except RefusedError:
            self.apply(Operation("flush"))  # It must have changed nothing.
        else:
            self._record(blocks, self._last_version)

    def _reopen(self, *, crash: bool) -> None:
        subject, counters = self._subject, counters_of(self.device)
        if (used := counters.pop("trusted_memory_bytes")) > subject.memory_bytes:
            budget = format_size(subject.memory_bytes)
            raise ConformanceError(f"{used} bytes of trusted memory exceed the budget of {budget}")
        self.counters.update(counters)
        self.device.crash() if crash else self.device.close()
        self.device = open_device(
            subject.spec,
            self._image,
            key=_KEY,
            runtime=subject.runtime,
            memory=subject.memory_bytes,
        )
        everything = range(subject.capacity_blocks)
        found = self._versions(everything)
        if crash:
            # An early commit makes some later state the one to expect.
            exact = self._recovery in ("atomic", "last-close") and not counters.get("early_commits")
            self._expect_recovered(found, exact=exact)
        else:
            self._expect_current(everything, found)
        self._current = found
        self._now_durable()

    def _expect_current(self, blocks: range, found: list[int]) -> None:
        for block, version in zip(blocks, found, strict=True):
            if version != (expected := self._current[block]):
                raise ConformanceError(f"block {block} holds version {version}, not {expected}")

    def _expect_recovered(self, found: list[int], *, exact: bool) -> None:
        if exact and found != self._durable:
            raise ConformanceError("the device is not as it was at the last flush")
        later = {(block, version) for blocks, version in self._since_durable for block in blocks}
        for block, version in enumerate(found):
            if version != self._durable[block] and (block, version) not in later:
                raise ConformanceError(f"block {block} lost its flushed contents")

    def _record(self, blocks: range, version: int) -> None:
        self._current[blocks.start : blocks.stop] = [version] * len(blocks)
        self._since_durable.append((blocks, version))

    def _now_durable(self) -> None:
        self._durable, self._since_durable = list(self._current), []

    def _versions(self, blocks: range) -> list[int]:
        data = self.device.read(blocks.start, len(blocks))
        versions = []
        for at, block in zip(range(0, len(data), BLOCK_SIZE), blocks, strict=True):
            versions.append(int.from_bytes(data[at : at + 8], "little"))
            if data[at : at + BLOCK_SIZE] != _contents(block, versions[-1]):
                raise ConformanceError(f"block {block} holds something never written to it")
        return versions
