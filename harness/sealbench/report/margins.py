"""The lines below the headline, and above each comparison: by how much, and how surely."""

from sealbench.report import phrases
from sealbench.report.decisions import Decision
from sealbench.report.flush_rates import Series
from sealbench.report.formats import listed
from sealbench.report.phrases import MOST_NAMED, Line
from sealbench.report.ranking import Ranking
from sealbench.report.scoreboard import Scoreboard, modelled_tally, no_winner, tally

_MOST_SERIES = 2


def opening_lines(board: Scoreboard) -> list[Line]:
    if board.main:
        return contest_lines(board, board.main) + _flush_summary(board)
    if board.has_experiments:
        titles = ", or ".join(dict.fromkeys(map(board.title, board.contested)))
        return [("A winner", f"{titles}, in one comparison."), *_flush_summary(board)]
    lines = _flush_summary(board)
    for kind in dict.fromkeys(d.contest.measure.kind for d in board.contested if board.by_checks):
        of_kind = [d for d in board.contested if d.contest.measure.kind == kind]
        lines.append((f"Of all designs ({kind})", f"{tally(of_kind, lambda d: d.overall)}."))
    for profile in board.profiles:
        label = f"Modelled on {profile}, of those that {board.goal}"
        lines.append((label, f"{modelled_tally(board.contested, profile)}."))
    return lines


def contest_lines(board: Scoreboard, decision: Decision) -> list[Line]:
    contest, passing, overall = decision.contest, decision.passing, decision.overall
    kind, among = contest.measure.kind.capitalize() + contest.site, f"of those that {board.goal}"
    lines = []
    if board.by_checks:
        lines.append((f"{kind}, {among}", _outcome(decision, passing)))
    if overall and not passing:
        lines.append((f"{kind}, of all designs", phrases.in_full(overall)))
    elif overall and passing and overall.leader is not passing.leader:
        lines.append((f"{kind}, of all designs", _cost_of_passing(overall, passing)))
    for profile, ranking in decision.modelled.items() if decision.qualified else ():
        lines.append((f"Modelled on {profile}{contest.site}, {among}", _outcome(decision, ranking)))
    return lines


def flush_lines(board: Scoreboard, series: Series) -> list[Line]:
    if len(series.decisions) < 2 or not any(series.rankings()):
        return []
    label = f"Flush rate, on {series.name}" if len(board.series) > 1 else "Flush rate"
    return [(label, series.sentence())] + [
        (
            f"{label}, modelled{f' on {profile}' * (len(board.profiles) > 1)}",
            series.sentence(profile),
        )
        for profile in series.profiles
        if series.changes(profile) is not None
    ]


def _outcome(decision: Decision, ranking: Ranking | None) -> str:
    return phrases.in_full(ranking) if ranking else f"{no_winner(decision)}."


def _cost_of_passing(overall: Ranking, passing: Ranking) -> str:
    measure, best = overall.measure, overall.leader
    margin = phrases.margin(measure, measure.advantage(best, passing.leader), passing.leader)
    margin += ", too close to call" * (passing.leader in overall.winners)
    if tied := [one for one in overall.winners[1:] if one is not passing.leader]:
        margin += f"; it ties with {phrases.designs(tied)}"
    return f"{best.design}, {phrases.figure(measure, best)}, {margin}."


def _flush_summary(board: Scoreboard) -> list[Line]:
    swept = [series for series in board.series if len(series.decisions) > 1]
    if not swept or not board.by_checks:
        return []
    if len(swept) <= _MOST_SERIES and not board.has_experiments:
        return [line for series in swept for line in flush_lines(board, series)]
    judged = [series for series in swept if series.changes() is not None]
    if not judged:
        return [("Flush rate", "no workload has a winner at two rates.")]
    changing = [series.name for series in judged if series.changes()]
    text = f"the winner changes with it on {len(changing)} of {len(judged)} swept workloads"
    text += f": {listed(changing, MOST_NAMED)}." if changing else "."
    return [("Flush rate", f"{text} Each workload's section says how, and how surely.")]
