"""`sealbench check`: all that a new design must pass."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sealbench.cli import flags
from sealbench.errors import UsageError

if TYPE_CHECKING:
    from sealbench.attack.result import AttackResult
    from sealbench.check import Verdict
    from sealbench.crash import Exploration


def check(
    spec: Annotated[str, typer.Argument(help="NAME or NAME:key=value,...")],
    runtime: Annotated[str, typer.Option(metavar="NAME", help="Where it runs.")] = "native",
    seed: Annotated[int, typer.Option(metavar="N", help="Seeds the operations.")] = 1,
    states: Annotated[int, typer.Option(metavar="N", help="Crash states; 0 for none.")] = 1000,
    trials: Annotated[
        int, typer.Option(metavar="N", help="Of each kind in each attack; 0 for no attacks.")
    ] = 32,
    scratch: Annotated[Path, typer.Option(metavar="DIR", help="Where images live.")] = Path(),
    as_json: flags.Json = False,
) -> None:
    """Give a design the conformance suite, then the crash explorer and the attacks.

    It fails on a wrong answer, with a minimal sequence, or on a promise that it does not keep.
    """
    from rich.console import Console

    from sealbench.attack.matrix import run_matrix
    from sealbench.attack.run import Options
    from sealbench.attack.scripts import builtin_scripts
    from sealbench.catalog import resolve
    from sealbench.check import check as run_conformance
    from sealbench.crash import MAX_STATES, explore
    from sealbench.report.attack_matrix import Matrix

    if not scratch.is_dir():
        raise UsageError(f"the scratch folder {scratch} does not exist")
    if not 0 <= states <= MAX_STATES:
        raise UsageError(f"the number of states must be between 0 and {MAX_STATES:,}")
    options = Options(runtime, seed=seed, trials=trials) if trials else None
    crashes, attacks = None, []
    with Console(stderr=True).status("Checking conformance") as status:
        verdict = run_conformance(spec, runtime, seed, scratch)
        # The explorer is native, and a real system makes its writes out of its sight.
        if states and not verdict.failure and not resolve(spec, runtime).is_real_system:
            status.update("Exploring crashes")
            crashes = explore(spec, states, seed % 2**63)
        if options and not verdict.failure:
            settings = [options.setting(spec)]
            attacks = run_matrix(list(builtin_scripts()), settings, options, None, status.update)

    cells = [result._as_json() for result in attacks]
    failures = [verdict.failure] if verdict.failure else Matrix(cells).failures()
    if crashes and crashes.failures:
        first = crashes.failures[0]
        broken = f"! {spec} breaks its promise in {crashes.broken:,} crash states"
        failures.insert(0, f"{broken}: {first.detail}. To repeat: {first.command}")
    if as_json:
        outcome: dict[str, Any] = {"design": spec, "runtime": runtime, "seed": seed}
        outcome |= {"passed": not failures, "failure": "\n".join(failures)}
        outcome |= {"sequence": [str(operation) for operation in verdict.sequence]}
        outcome |= {"crashes": crashes.as_json() if crashes else None, "attacks": cells}
        print(json.dumps(outcome, indent=2))
    else:
        _print_conformance(spec, verdict)
        _print_guarantees(crashes, attacks)
        if failures and not verdict.failure:
            print(*failures, sep="\n")
    if failures:
        raise typer.Exit(1)


def _print_conformance(spec: str, verdict: "Verdict") -> None:
    from sealbench.units import format_size

    if not verdict.subject:
        print(f"{spec} fails: {verdict.failure}")
        return
    memory = format_size(verdict.subject.memory_bytes)
    setting = f"{verdict.subject.capacity_blocks} blocks and {memory}"
    if verdict.failure:
        print(f"{spec} fails. On a new device with {setting} of memory:")
        print(*(f"    {operation}" for operation in verdict.sequence), verdict.failure, sep="\n")
        print("Arguments are the first block and a count. The Nth write stores version N.")
    else:
        print(f"{spec} conforms: {verdict.operations_run} operations, {setting} of memory.")


def _print_guarantees(crashes: "Exploration | None", attacks: "list[AttackResult]") -> None:
    from sealbench.crash import FAULTS
    from sealbench.report.attack_matrix import Matrix

    if crashes:
        faults = ", ".join(f"{crashes.count(f):,} {f.replace('_', ' ')}" for f in FAULTS)
        print(f"Of {crashes.states:,} crash states: {faults}. It declares {crashes.recovery}.")
    if attacks:
        matrix = Matrix([result._as_json() for result in attacks])
        print(f"It promises {', '.join(matrix.promises(attacks[0].design)) or 'nothing'}.")
        for verdict in dict.fromkeys(result.verdict for result in attacks):
            print(f"    {verdict}: {', '.join(r.attack for r in attacks if r.verdict == verdict)}")
