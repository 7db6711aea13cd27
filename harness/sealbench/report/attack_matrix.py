"""The attack matrix, arranged for the terminal and the report alike."""

import shlex
from collections import Counter
from typing import Self

from sealbench.guarantees import CRASH_FAULTS, Cell, Exploration, Guarantees, guarantee_name
from sealbench.units import format_size


class Matrix:
    legend = (
        "succeeded: the victim accepted wrong or stale data, or the host learned a secret. "
        "detected: it refused. no-effect: it carried on, unharmed. Every verdict comes from "
        "running the attack, and one that did not succeed says nothing of a cleverer host."
    )
    crash_headings = tuple((text, "counted") for text in ("states", *CRASH_FAULTS.values()))

    def __init__(self, cells: list[Cell]) -> None:
        self.crashes: list[Exploration] = []
        self.attacks = list(dict.fromkeys(cell["attack"] for cell in cells))
        self.rows: dict[str, dict[str, Cell]] = {}  # By design, then by attack.
        self._cells = cells
        for cell in cells:
            self.rows.setdefault(cell["design"], {})[cell["attack"]] = cell

    @classmethod
    def of(cls, guarantees: Guarantees, order: list[str]) -> Self:
        """A row for each configuration, which may have met only some of the attacks."""
        typed = {one["design_resolved"]: one["design"] for one in guarantees.explorations}
        typed |= {cell["design_resolved"]: cell["design"] for cell in reversed(guarantees.cells)}
        uses = Counter(typed.values())
        names = {spec: name if uses[name] == 1 else spec for spec, name in typed.items()}
        matrix = cls(
            [
                cell | {"design": names[spec], "attack": attack}
                for spec in dict.fromkeys(cell["design_resolved"] for cell in guarantees.cells)
                for attack, cell in guarantees.cells_of(spec).items()
            ]
        )
        matrix.attacks.sort(key=order.index)
        matrix.crashes = [
            one | {"design": names[one["design_resolved"]]} for one in guarantees.explorations
        ]
        return matrix

    def crash_rows(self) -> list[tuple[str, list[str]]]:
        return [
            (one["design"], [f"{one[count]:,}" for count in ("states", *CRASH_FAULTS)])
            for one in self.crashes
        ]

    def crash_failures(self) -> list[str]:
        return [
            f"! {one['design']} declares {one['recovery']}, and breaks that in {one['broken']:,} "
            f"states. To repeat: sealbench crash --design {shlex.quote(one['design'])} "
            f"--states {one['states']} --seed {one['seed']}"
            for one in self.crashes
            if one["broken"]
        ]

    def promises(self, design: str) -> list[str]:
        return [guarantee_name(promise) for promise in self._any_cell(design)["promises"]]

    def conditions(self, design: str) -> str:
        cell = self._any_cell(design)
        memory = format_size(cell["memory_bytes"])
        return f"{cell['design_resolved']}, on {cell['runtime']}, with {memory} of trusted memory."

    @staticmethod
    def label(cell: Cell) -> str:
        verdict = "n/a" if cell["verdict"] == "not-applicable" else str(cell["verdict"])
        failed = bool(cell["broken_promises"] or cell["bugs"])
        return verdict + "*" * is_lesser_leak(cell) + "!" * failed

    def lesser_leaks(self) -> list[str]:
        """What the host learned in the cells that carry a star."""
        designs: dict[str, list[str]] = {}
        for cell in filter(is_lesser_leak, self._cells):
            learned = "; ".join(game["name"] for game in cell["games"] if game["learned"])
            designs.setdefault(f"{cell['attack']} learns only: {learned}", []).append(
                cell["design"]
            )
        return [f"* On {', '.join(names)}, {what}." for what, names in designs.items()]

    def failures(self) -> list[str]:
        """For the cells that carry an exclamation mark. A known weakness is only a result."""
        return [
            f"! {cell['design']} {fault}. To repeat: {cell['command']}"
            for cell in self._cells
            for fault in (
                *(f"breaks its promise of {guarantee_name(g)}" for g in cell["broken_promises"]),
                *(f"has a bug: {bug}" for bug in cell["bugs"][:1]),
            )
        ]

    def _any_cell(self, design: str) -> Cell:
        return next(iter(self.rows[design].values()))


def is_lesser_leak(cell: Cell) -> bool:
    """The host won some games, but not all."""
    return {game["learned"] for game in cell["games"]} == {True, False}
