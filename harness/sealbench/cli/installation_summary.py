"""What `sealbench designs` and `sealbench doctor` print."""

from collections.abc import Iterable

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from sealbench.catalog import Design
from sealbench.findings import Finding

_STATUS_STYLES = {"ok": "green", "limited": "yellow", "missing": "yellow", "broken": "red"}


def print_designs(designs: Iterable[Design]) -> None:
    console = Console()
    for design in designs:
        console.print(Text.assemble((design.name, "bold"), "  ", design.summary))
        table = Table.grid(padding=(0, 2))
        table.add_column(style="cyan", min_width=18, no_wrap=True)
        for option in design.options:
            fixed = "; fixed at format time" if option.fixed == "format" else ""
            meaning = Text.assemble(option.meaning, (f" ({option.accepted}{fixed})", "dim"))
            table.add_row(Text(f"{option.name}={option.default}"), meaning)
        console.print(Padding(table, (0, 0, 1, 2), expand=False) if design.options else "")
    console.print("Options are shown with their defaults. Choose with --design NAME:key=value,...")


def print_findings(findings: list[Finding]) -> None:
    table = Table.grid(padding=(0, 2))
    table.add_column(no_wrap=True)
    table.add_column(no_wrap=True)
    table.add_column(overflow="fold")
    for finding in findings:
        detail = Text(finding.detail)
        if finding.fix:
            who = " (needs an administrator)" if finding.needs_administrator else ""
            detail.append(f"\nFix{who}: {finding.fix}", "cyan")
        status = Text(finding.status, _STATUS_STYLES[finding.status])
        table.add_row(Text(finding.subject, "bold"), status, detail)
    Console().print(table)
