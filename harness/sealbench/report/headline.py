"""The first sentence of a report. It is also shown alone, so it carries its own doubts."""

from sealbench.report import phrases
from sealbench.report.decisions import Decision
from sealbench.report.scoreboard import Scoreboard, basis, tally


def headline(board: Scoreboard) -> str:
    if not board.decisions:
        return "No measurement of a design finished, so nothing wins."
    if board.required and not any(decision.qualified for decision in board.decisions):
        return f"No configuration was shown to {board.goal}."
    if not any(map(board.ranking, board.decisions)):
        return f"No configuration{' that passes' * bool(board.required)} has a figure to rank."
    if not board.has_rivals:
        return _without_rivals(board)
    text = _of_one(board, board.main) if board.main else _of_several(board)
    all_failed = all(decision.all_failed for decision in board.decisions)
    return text + " No ranked design protects." * all_failed


def _without_rivals(board: Scoreboard) -> str:
    text = f"There is nothing to rank: {_lone_designs(board.decisions)} had no rival."
    if not board.required:
        return text
    passed = [decision for decision in board.decisions if decision.qualified]
    where = f", in {len(passed)} of {_comparisons(board.decisions)}" * (len(board.decisions) > 1)
    return f"{text} Shown to {board.goal}: {_lone_designs(passed)}{where}."


def _lone_designs(decisions: list[Decision]) -> str:
    return phrases.designs(decision.contest.entrants[0] for decision in decisions)


def _of_one(board: Scoreboard, decision: Decision) -> str:
    place, ranking = f"On {decision.contest.name}", board.ranking(decision)
    if ranking is None:
        if decision.all_failed:
            return f"{place}, no configuration was shown to {board.goal}."
        return f"{place}, {board.title(decision)} is unknown."
    winners, title = phrases.winners(ranking), board.title(decision, ranking.sureness == "tie")
    if board.by_checks and len(decision.qualified) == 1:
        title = f"the only one shown to {board.goal}"
    elif ranking.sureness == "alone":
        title = "the only candidate with a figure to rank"
    verb = {"tie": "tie as", "likely": "is probably"}.get(ranking.sureness, "is")
    doubt = ", but that may be noise" * (ranking.sureness == "untested")
    return f"{place}, {winners} {verb} {title}{doubt}."


def _of_several(board: Scoreboard) -> str:
    if board.has_experiments:
        return "Each experiment has its own designs, and so its own winners."
    by_title: dict[str, list[Decision]] = {}
    for decision in board.contested:
        by_title.setdefault(board.title(decision), []).append(decision)
    return " ".join(
        f"T{title[1:]} ({basis(of)}), in {_comparisons(of)}: {tally(of, board.ranking)}."
        for title, of in by_title.items()
    )


def _comparisons(decisions: list[Decision]) -> str:
    return f"{len(decisions)} comparison{'s' * (len(decisions) != 1)}"
