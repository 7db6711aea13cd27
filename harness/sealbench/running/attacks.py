"""A suite's attacks. Each cell of the matrix is saved and resumed as a measurement is."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from sealbench.catalog import resolve
from sealbench.errors import Error, UsageError
from sealbench.plan import Plan
from sealbench.run_folder import RunFolder
from sealbench.running.record import Record, Row
from sealbench.suite import ALL_ATTACKS


@dataclass(frozen=True)
class PlannedAttack:
    attack: str
    design: str
    entered_as: str
    experiments: frozenset[str]  # That asked for its design to be attacked.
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
    """A design that is attacked meets every attack, on the first of its runtimes that has it."""
    if not (designs := plan.by_design(lambda settings: bool(settings.attacks))):
        return []
    from sealbench.attack.scripts import builtin_scripts

    named = (name for asking in designs.values() for one in asking for name in one.settings.attacks)
    groups = (builtin_scripts() if one == ALL_ATTACKS else [one] for one in dict.fromkeys(named))
    names = dict.fromkeys(name for group in groups for name in group)
    if len({Path(name).name for name in names}) < len(names):
        raise UsageError("two attack scripts have the same name; rename one")
    return [
        PlannedAttack(
            name,
            design,
            asking[0].entered_as,
            frozenset(one.settings.experiment for one in asking),
            asking[0].runtime,
            plan.suite.seed,
        )
        for design, asking in designs.items()
        for name in names
    ]


def run_attacks(
    attacks: list[PlannedAttack],
    folder: RunFolder,
    wanted: set[str],
    on_progress: Callable[[str], object],
) -> list[Row]:
    """The matrix so far, of the attacks and the designs that have a verdict."""
    if not attacks:
        return []
    records = folder.records()
    for number, planned in enumerate(attacks, 1):
        if planned.id in wanted and planned.id not in records:
            on_progress(f"Attacking: {number} of {len(attacks)}")
            records[planned.id] = _run(planned)
            folder.save_record(planned.id, records[planned.id])
    made = {name for one in attacks if one.id in records for name in (one.attack, one.design)}
    cells = [
        records[one.id].columns if one.id in records else _without_verdict(one, "Not run yet.")
        for one in attacks
        if {one.attack, one.design} <= made
    ]
    if cells:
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
