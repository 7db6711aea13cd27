"""What an answer lacks, with the command that would supply it."""

import shlex
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from sealbench import outside_designs
from sealbench.attack.scripts import builtin_scripts
from sealbench.errors import Error
from sealbench.missing_checks import Checker
from sealbench.report.answer import Answer
from sealbench.report.contestants import Contestant
from sealbench.report.formats import listed
from sealbench.report.phrases import designs
from sealbench.report.scoreboard import Scoreboard
from sealbench.resources import source_hash
from sealbench.results import Run

_MOST_NAMED = 4
_MOST_IN_A_COMMAND = 6


@dataclass(frozen=True)
class Gap:
    text: str
    command: str = ""


def gaps_in(answer: Answer, runs: list[Run], checker: Checker, attacked: bool) -> Iterator[Gap]:
    """`attacked` is whether the report was free to attack the leaders."""
    board = answer.board
    entrants = {one.resolved: one for d in board.decisions for one in d.contest.entrants}
    blocked: dict[str, list[Contestant]] = {}
    for resolved, obstacle in checker.obstacles.items():
        blocked.setdefault(obstacle, []).append(entrants[resolved])
    for obstacle, of in list(blocked.items())[:_MOST_NAMED]:
        yield Gap(f"{designs(of, _MOST_NAMED)} could not be put to every check: {obstacle}.")
    if (checker.cells or checker.explorations) and not all(map(is_this_build, runs)):
        yield Gap("Checks were run just now, by another build than the one that was measured.")
    elif checker.guarantees.cells and any(_sources(run) != _sources(runs[0]) for run in runs):
        yield Gap(
            "These runs were measured by different builds, and a verdict on one counts for all. "
            "A report on one folder goes by its own."
        )
    if board.required:
        yield from (gap for run in runs for gap in _unmeasured(board, run))
    yield from _unattacked(answer, runs, checker, attacked)


def _unattacked(answer: Answer, runs: list[Run], checker: Checker, attacked: bool) -> Iterator[Gap]:
    board = answer.board
    rivals = [] if board.required else [o for d in board.decisions for o in d.unchecked_rivals]
    # Past its limit, the report puts a winner only to the attacks that made it one.
    expected = {*builtin_scripts()} if attacked else set()
    winners = [w.contestant for w in answer.winners if not w.cells or expected - w.cells.keys()]
    unknown = {one.design: one for one in rivals + winners if one.resolved not in checker.obstacles}
    if not unknown:
        return
    text = f"It is unknown which attacks {designs(unknown.values(), _MOST_NAMED)} would stop."
    if attacked or not board.has_rivals:
        yield Gap(text, _attack_command(list(unknown.values()), runs))
    else:
        command = shlex.join(["sealbench", "report", *(run.name for run in runs)])
        yield Gap(f"{text} Attacks were switched off for this report.", command)


def is_this_build(run: Run) -> bool:
    """As far as the designs go."""
    return _sources(run) == (source_hash(), outside_designs.source_hashes())


def _sources(run: Run) -> tuple[str, object]:
    return run.manifest["sealbench"]["source_sha256"], run.manifest.get("outside_designs", {})


def _attack_command(contestants: list[Contestant], runs: list[Run]) -> str:
    flags = [word for one in contestants[:_MOST_IN_A_COMMAND] for word in ("--design", _spec(one))]
    report = ["sealbench", "report", *(run.name for run in runs), "results/attack"]
    return f"{shlex.join(['sealbench', 'attack', *flags])} && {shlex.join(report)}"


def _spec(contestant: Contestant) -> str:
    """A utilisation sets an option that was never typed."""
    is_adjusted = contestant.median("target_utilisation_percent") > 0
    return contestant.resolved if is_adjusted else contestant.design


def _unmeasured(board: Scoreboard, run: Run) -> Iterator[Gap]:
    # These import the planner, which a report needs for nothing else.
    from sealbench import requirements
    from sealbench.suite import checked_suite

    variants: list[str] = []
    adds_rates = False
    with suppress(Error, LookupError, TypeError):  # Its designs may be unknown to this build.
        fields = run.manifest["suite"]
        workloads = requirements.without_default_rates(fields["workloads"])
        suite = checked_suite(fields | {"workloads": workloads})
        adds_rates = len(requirements.with_flush_rates(suite).workloads) > len(workloads)
        extended = requirements.with_variants(suite, board.required)
        tables = zip([suite, *suite.workloads], [extended, *extended.workloads], strict=True)
        variants = [
            s for old, new in tables for s in new.designs or () if s not in (old.designs or ())
        ]
        variants += extended.added_designs[len(suite.added_designs) :]
    at_one_rate = [
        series.name
        for series in board.series
        if len(series.decisions) == 1 and series.decisions[0].contest.run == run.name
    ]
    is_swept = "sweep_flush_every" in run.results and run.results["sweep_flush_every"].notna().any()
    command = ["sealbench", "run", run.name, "--require", ",".join(board.required)]
    texts = []
    if variants:
        names = listed(list(dict.fromkeys(variants)), _MOST_NAMED)
        texts.append(f"Not measured, though they may pass: {names}.")
    if at_one_rate:
        texts.append(
            f"Whether the winner changes with the flush rate is unknown for "
            f"{listed(at_one_rate, _MOST_NAMED)}: only one rate was measured"
            + ", or the others gave the same requests" * bool(is_swept)
            + "."
        )
        if not adds_rates:
            rates = ",".join(["own", *requirements.FLUSH_RATES, *["1writes"] * bool(is_swept)])
            command += ["--sweep", f"flush_every={rates}"]
    if texts and "-" in run.manifest.get("inputs", ()):
        yield Gap(" ".join([*texts, "Save the trace to a file, and replay that with --require."]))
    elif texts:
        yield Gap(" ".join(texts), shlex.join(command))
