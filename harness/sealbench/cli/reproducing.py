"""`sealbench reproduce`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from sealbench.cli.run_flags import RunFlags, with_run_flags


@with_run_flags
def reproduce(
    run_flags: RunFlags,
    msr: Annotated[
        Path | None,
        Option(
            metavar="DIR",
            help="MSR Cambridge traces, for SwornDisk's Figure 7.",
            show_default="the bundled recordings",
        ),
    ] = None,
    score: Annotated[
        Path | None,
        Option(metavar="DIR", help="Only score this run. Nothing is written without -o."),
    ] = None,
    figures: Annotated[bool, Option(help="Draw the figures afterwards.")] = True,
) -> None:
    """Redo the papers' experiments, score their claims and draw the figures.

    Each experiment has its own designs and set-up: --design joins them, and other flags override
    them. A claim that is not reproduced is a finding, and does not change the exit status.
    """
    from sealbench.cli import reproducing_execution

    if score:
        reproducing_execution.score_only(score, run_flags, msr)
    else:
        reproducing_execution.reproduce(run_flags, msr, figures)
