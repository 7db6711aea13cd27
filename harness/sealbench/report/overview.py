"""The opening's table: a row for each contest, or for each experiment or workload of many."""

from dataclasses import dataclass

from sealbench.report import phrases
from sealbench.report.decisions import Decision
from sealbench.report.formats import MISSING
from sealbench.report.scoreboard import Scoreboard, basis, modelled_tally, no_winner, tally
from sealbench.report.summary import WorkloadSummary

_MOST_CONTESTS = 12
_MOST_GROUPS = 24
_SAME = "the same"


@dataclass(frozen=True)
class OverviewRow:
    name: str
    workload: WorkloadSummary  # The first that it covers.
    cells: list[str]
    modelled: list[str]  # One for each profile.


@dataclass(frozen=True)
class Overview:
    headings: list[str]  # Of the name and the cells.
    modelled_headings: list[str]
    rows: list[OverviewRow]


def overview(board: Scoreboard) -> Overview | None:
    if len(board.contested) <= _MOST_CONTESTS:
        headings = ["workload", "winner", "by how much", "how surely"]
        rows = [_contest_row(board, decision) for decision in board.contested]
    else:
        groups: dict[tuple[str, str], list[Decision]] = {}
        for one in board.contested:
            first = one.contest.workload.first
            name = first["experiment"] or first["workload"]
            groups.setdefault((name, one.contest.measure.kind), []).append(one)
        headings = ["part", "winners"]
        rows = [_group_row(board, name, group) for (name, _), group in groups.items()]
    modelled = [f"modelled{f' on {name}' * (len(board.profiles) > 1)}" for name in board.profiles]
    return Overview(headings, modelled, rows) if 1 < len(rows) <= _MOST_GROUPS else None


def _contest_row(board: Scoreboard, decision: Decision) -> OverviewRow:
    cells, winners = [no_winner(decision), MISSING, MISSING], None
    if ranking := board.ranking(decision):
        lead = f"{ranking.measure.kind} {phrases.lead(ranking)}"
        cells = [phrases.winners(ranking), lead, phrases.sureness(ranking)]
        winners = phrases.winners_or_tie(ranking)
    models = map(decision.modelled.get, board.profiles)
    modelled = [phrases.winners_or_tie(one) if one else MISSING for one in models]
    shortened = [_SAME if text == winners else text for text in modelled]
    return OverviewRow(decision.contest.name, decision.contest.workload, cells, shortened)


def _group_row(board: Scoreboard, name: str, group: list[Decision]) -> OverviewRow:
    wins = tally(group, board.ranking)
    modelled = [
        _SAME if _agrees(board, group, profile) else modelled_tally(group, profile) or MISSING
        for profile in board.profiles
    ]
    return OverviewRow(name, group[0].contest.workload, [f"{wins} ({basis(group)})"], modelled)


def _agrees(board: Scoreboard, group: list[Decision], profile: str) -> bool:
    """In every contest. Equal tallies may be of different ones."""
    pairs = ((board.ranking(decision), decision.modelled.get(profile)) for decision in group)
    return all(own and model and {*own.winners} == {*model.winners} for own, model in pairs)
