"""The attack matrix, arranged for the terminal and the report alike."""

from sealbench.guarantees import Cell, guarantee_name
from sealbench.units import format_size


class Matrix:
    legend = (
        "succeeded: the victim accepted wrong or stale data, or the host learned a secret. "
        "detected: it refused. no-effect: it carried on, unharmed. Every verdict comes from "
        "running the attack, and one that did not succeed says nothing of a cleverer host."
    )

    def __init__(self, cells: list[Cell]) -> None:
        self.attacks = list(dict.fromkeys(cell["attack"] for cell in cells))
        self.rows: dict[str, dict[str, Cell]] = {}  # By design, then by attack.
        self._cells = cells
        for cell in cells:
            self.rows.setdefault(cell["design"], {})[cell["attack"]] = cell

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
        return verdict + "*" * _is_lesser_leak(cell) + "!" * failed

    def lesser_leaks(self) -> list[str]:
        """What the host learned in the cells that carry a star."""
        designs: dict[str, list[str]] = {}
        for cell in filter(_is_lesser_leak, self._cells):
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


def _is_lesser_leak(cell: Cell) -> bool:
    """The host won some games, but not all."""
    return {game["learned"] for game in cell["games"]} == {True, False}
