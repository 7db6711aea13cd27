"""The bars that show how far a run is."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from sealbench.plan import Plan
from sealbench.runner import OnRunProgress


@contextmanager
def progress_bars(console: Console, plan: Plan) -> Iterator[OnRunProgress]:
    columns = BarColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    # Redrawing competes with the worker for the machine, so it is rare.
    with Progress(
        *columns,
        console=console,
        transient=True,
        refresh_per_second=2,
        disable=not console.is_terminal,
    ) as progress:
        total = len(plan.measurements)
        whole, current = progress.add_task("", total=total), progress.add_task("", total=1)

        def on_progress(index: int, phase: str, done: float) -> None:
            planned = plan.measurements[index]
            name = f"{index + 1}/{total} {planned.comparison}"
            progress.update(whole, completed=index, description=name)
            progress.update(current, completed=done, description=f"{planned.spec.typed}: {phase}")

        yield on_progress
