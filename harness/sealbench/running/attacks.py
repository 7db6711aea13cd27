"""A suite's attacks. Each cell of the matrix is saved and resumed as a measurement is."""

import hashlib
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from sealbench.catalog import resolve
from sealbench.errors import Error, UsageError
from sealbench.plan import Plan
from sealbench.run_folder import RunFolder
from sealbench.running.record import Record, Row, clocked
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
    if not attacks:
        return []
    records = folder.records()
    for number, planned in enumerate(attacks, 1):
        if planned.id in wanted and planned.id not in records:
            on_progress(f"Attacking: {number} of {len(attacks)}")
            records[planned.id] = clocked(partial(_run, planned))
            folder.save_record(planned.id, records[planned.id])
    if cells := [records[one.id].columns for one in attacks if one.id in records]:
        folder.save_attacks(cells)
    return cells


def _run(planned: PlannedAttack) -> Record:
    from sealbench.attack.run import Options, run_cell

    options = Options(planned.runtime, seed=planned.seed)
    try:
        result = run_cell(planned.attack, options.setting(planned.design), options, False)
    except Error as error:
        return Record(_without_verdict(planned, f"No verdict: {error}."), {}, True)
    return Record(result._as_json())


def _without_verdict(planned: PlannedAttack, evidence: str) -> Row:
    from sealbench.attack.result import AttackResult
    from sealbench.attack.run import Options

    spec = resolve(planned.design, planned.runtime)
    command = Options(planned.runtime, seed=planned.seed).command(planned.attack, spec.typed)
    facts = planned.attack, spec.typed, spec.resolved, planned.runtime, 0, planned.seed, command
    return AttackResult(*facts, list(spec.promises), "error", evidence)._as_json()
