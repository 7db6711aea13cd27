"""A suite's attacks: one check for each cell of the matrix."""

import hashlib
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from sealbench.catalog import resolve
from sealbench.errors import Error, UsageError
from sealbench.plan import Plan
from sealbench.run_folder import RunFolder
from sealbench.running.checks import run_missing
from sealbench.running.record import Record, Row
from sealbench.suite import ALL_ATTACKS


@dataclass(frozen=True)
class PlannedAttack:
    attack: str
    design: str
    entered_as: str
    experiments: frozenset[str]  # That asked for it.
    runtime: str
    seed: int

    @property
    def name(self) -> str:
        return Path(self.attack).name

    @property
    def id(self) -> str:
        facts = repr((self.name, self.design)).encode()
        return "attack-" + hashlib.sha256(facts).hexdigest()[:16]

    def run(self) -> Record:
        from sealbench.attack.run import Options, run_cell

        options = Options(self.runtime, seed=self.seed)
        try:
            result = run_cell(self.attack, options.setting(self.design), options, False)
        except Error as error:
            return Record(self._without_verdict(f"No verdict: {error}."), {}, True)
        return Record(result._as_json())

    def _without_verdict(self, evidence: str) -> Row:
        from sealbench.attack.result import AttackResult
        from sealbench.attack.run import Options

        spec = resolve(self.design, self.runtime)
        command = Options(self.runtime, seed=self.seed).command(self.attack, spec.typed)
        facts = self.attack, spec.typed, spec.resolved, self.runtime, 0, self.seed, command
        return AttackResult(*facts, list(spec.promises), "error", evidence)._as_json()


def plan_attacks(plan: Plan) -> list[PlannedAttack]:
    """A design meets each attack once, on the first of its runtimes that has it."""
    planned = []
    for design, asking in plan.by_design(lambda settings: bool(settings.attacks)).items():
        experiments = defaultdict(set)
        for one in asking:
            for name in _named(tuple(one.settings.attacks)):
                experiments[name].add(one.settings.experiment)
        first, seed = asking[0], plan.suite.seed
        planned += [
            PlannedAttack(name, design, first.entered_as, frozenset(of), first.runtime, seed)
            for name, of in experiments.items()
        ]
    if len({one.name for one in planned}) < len({one.attack for one in planned}):
        raise UsageError("two attack scripts have the same name; rename one")
    return planned


@cache
def _named(attacks: tuple[str, ...]) -> list[str]:
    from sealbench.attack.scripts import builtin_scripts

    groups = (builtin_scripts() if one == ALL_ATTACKS else [one] for one in attacks)
    return [name for group in groups for name in group]


def run_attacks(
    attacks: list[PlannedAttack],
    folder: RunFolder,
    wanted: set[str],
    on_progress: Callable[[str], object],
) -> list[Row]:
    """The matrix so far. An attack that has not been run is left out."""
    cells = run_missing(attacks, folder, wanted, lambda which: on_progress(f"Attacking: {which}"))
    if cells:
        folder.save_attacks(cells)
    return cells
