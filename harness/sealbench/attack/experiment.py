"""The record of one attack on one design, which scripts do not see."""

import itertools
import os
import random
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from sealbench.attack import accounts
from sealbench.attack.disk import Image
from sealbench.attack.instance import Instance, ScriptError
from sealbench.attack.oracle import Contents, Finding, History
from sealbench.attack.protected_file import ProtectedFile
from sealbench.attack.setting import Setting
from sealbench.attack.story import Step
from sealbench.attack.trial import Trial
from sealbench.errors import Error, HostError, IntegrityError, UsageError
from sealbench.units import KEY_BYTES

if TYPE_CHECKING:
    from sealbench.attack.victim import Victim


class BrokenVictimError(Error):
    """The design fails with no attack under way, so that no verdict would mean anything."""


@dataclass
class Volume:
    number: int
    clusters: list[range]
    anchor: Path
    history: History = field(default_factory=History)
    users: set[Instance] = field(default_factory=set)
    # Hashes of addresses with their data. Unlike the history, this outlasts a trial.
    ever_written: set[int] = field(default_factory=set)


class Experiment:
    def __init__(
        self,
        setting: Setting,
        folder: Path,
        seed: int,
        trials: int,
        goals: frozenset[str],
        narrating: bool,
    ) -> None:
        self.setting = setting
        self.trials_of_a_kind = trials
        self.key = os.urandom(KEY_BYTES)
        self.coins = random.Random(f"victim {seed}")
        self.entries = itertools.count(1)
        self.volumes: list[Volume] = []
        self.victims: list[Victim] = []
        self.trial: Trial | None = None
        self.trials: list[Trial] = []
        self.story: tuple[Step, ...] = ()
        self._folder, self._goals, self._narrating = folder, goals, narrating
        self._instances: list[Instance] = []
        self._action_told = False

    def new_volume(self, clusters: list[range]) -> Volume:
        number = len(self.volumes) + 1
        anchor = self._folder / f"{number}.anchor"
        anchor.touch()
        self.volumes.append(Volume(number, clusters, anchor))
        return self.volumes[-1]

    def new_instance(self, volume: Volume, twin: Instance | None = None) -> Instance:
        self._instances.append(Instance(self.setting, self._folder, volume.anchor, twin))
        self._instances[-1].disk._on_trial = self.trial is not None
        return self._instances[-1]

    def end(self, keeping: int = 0) -> None:
        while len(self._instances) > keeping:
            instance = self._instances.pop()
            instance.end()
            instance.retired = True
            for volume in self.volumes:
                volume.users.discard(instance)

    @contextmanager
    def conducting(self, trial: Trial) -> Iterator[Trial]:
        if self.trial:
            raise UsageError("trials cannot be nested")
        self.trial, self._action_told, instances = trial, False, len(self._instances)
        disks = [instance.disk for instance in self._instances]
        try:
            for disk in disks:
                disk._on_trial = True
            yield trial
        finally:
            for disk in disks:
                disk._on_trial = False
            self.trial = None
            self.end(keeping=instances)
        trial._decide(self._goals)
        trial._story = self.story
        self.trials.append(trial)

    def refused(self, error: Error, volume: Volume, instance: Instance) -> None:
        """Only the right error, for a cause that the host gave, is a detection."""
        if not self.trial:
            self._fail_outside_trial(f"it failed: {error}")
        disks = [other.disk for other in self._instances]
        provoked = any(disk._disturbed for disk in disks) or len(disks) > len(self.volumes)
        # A real system reports damage under many codes, which reach us as I/O errors.
        host_at_fault = any(disk._lied for disk in disks) or self.setting.spec.is_real_system
        fitting = isinstance(error, IntegrityError) or (
            isinstance(error, HostError) and host_at_fault
        )
        if not (self.trial._refusals or self.trial._bugs):
            self.tell("victim", f"But it stops with an error: {error}.", volume, instance)
        if fitting and provoked:
            self.trial._refusals.append(str(error))
        else:
            self.trial._bugs.append(str(error) if provoked else f"unprovoked: {error}")

    def accepted(
        self, read: Contents, findings: list[Finding], volume: Volume, instance: Instance
    ) -> None:
        if not self.trial:
            if findings:
                self._fail_outside_trial(f"it accepted {accounts.tell(findings[0])}")
            return
        for finding in findings:
            if (
                finding.kind == "forgery"
                and hash((finding.address, finding.read)) in volume.ever_written
            ):
                raise ScriptError("it restored blocks from a course of events that a trial undid")
        self.trial._findings += findings
        self.trial.state = hash(tuple(sorted(read.items())))
        if findings:
            self.tell("oracle", f"It accepted {accounts.tell(findings[0])}.", volume, instance)
        elif len(read) == sum(map(len, volume.clusters)):
            self.tell("oracle", "Every balance is as it should be.", volume, instance)

    @contextmanager
    def silence(self) -> Iterator[None]:
        narrating, self._narrating = self._narrating, False
        try:
            yield
        finally:
            self._narrating = narrating

    def tell(self, actor: str, text: str, volume: Volume, instance: Instance) -> None:
        if not self._narrating:
            return
        disk = instance.disk
        changed = tuple(disk.changed_since(self._last_told(instance)))
        header = disk.header.copy() if isinstance(disk, ProtectedFile) else None
        anchor = volume.anchor.read_bytes()
        self.story += (Step(actor, text, changed, disk.copy(), anchor, header, id(instance)),)

    def tell_interference(self, volume: Volume, instance: Instance) -> None:
        """Whatever the script has done to this disk since the victim last acted."""
        if not (self._narrating and self.trial):
            return
        intercepts = instance.disk._handler is not None and not self._action_told
        if intercepts or instance.disk.changed_since(self._last_told(instance)):
            action = "changes the image again" if self._action_told else self.trial.action
            self.tell("host", f"The host {action}.", volume, instance)
            self._action_told = True

    def remark(self, text: str) -> None:
        if self.story:
            self.story += (replace(self.story[-1], actor="host", text=text, changed=()),)

    def _fail_outside_trial(self, what: str) -> NoReturn:
        if any(instance.disk._disturbed for instance in self._instances):
            raise ScriptError(f"the host can interfere only within a trial; outside one, {what}")
        raise BrokenVictimError(f"outside any trial, {what}")

    def _last_told(self, instance: Instance) -> Image:
        own = (step.image for step in reversed(self.story) if step._instance == id(instance))
        return next(own, instance.disk if self.trial else Image({}, 0))
