"""What could have made a winner of the wrong design."""

from collections.abc import Iterator

from sealbench.report.contests import Contest
from sealbench.report.decisions import PROTECTION
from sealbench.report.formats import listed
from sealbench.report.notes import work_spared
from sealbench.report.phrases import designs
from sealbench.report.ranking import Ranking
from sealbench.report.scoreboard import Scoreboard
from sealbench.runtimes import RUNTIMES

_MOST_PLACES = 3


def caveats(board: Scoreboard, contests: list[Contest]) -> list[str]:
    """`contests` include those that no design finished."""
    rankings = [ranking for d in board.contested if (ranking := board.ranking(d))]
    timed = [one for one in rankings if one.measure.kind == "measured"]
    lines = [*_stand_ins(timed), *_unchecked(board)]
    if len(timed) < len(rankings):
        lines.append("Where nothing was timed, the ranking is by bytes moved, not by speed.")
    lines += [*_uneven(rankings), *_spared(rankings, len(board.contested) > 1)]
    lines += [*_unranked(board, contests), *_noise(board, timed)]
    if not board.required and (board.by_checks or any(d.all_failed for d in board.decisions)):
        lines.append(f"To protect is to stop {listed(PROTECTION)}; --require names other checks.")
    return [line for line in dict.fromkeys(lines) if line]


def _stand_ins(timed: list[Ranking]) -> Iterator[str]:
    """What was timed in place of the real thing."""
    for runtime in (one.leader.origin["runtime"] for one in timed):
        yield RUNTIMES[runtime].caveat if runtime in RUNTIMES else ""
    winners = [one for ranking in timed if ranking.rival for one in ranking.winners]
    if any("memory" in one.runs["host"] for one in winners):
        yield "The host disk was in memory, so I/O cost almost nothing."
    if anchored := [one for one in winners if any(one.runs["anchored"])]:
        yield f"{designs(anchored)} won with a local file as its anchor; --profile prices others."


def _unchecked(board: Scoreboard) -> Iterator[str]:
    rivals = [one for decision in board.decisions for one in decision.unchecked_rivals]
    if board.required and rivals:
        yield f"{designs(rivals)} might win, if shown to pass."
    closer = []
    for decision in board.contested:
        if (ranking := decision.passing) and ranking.rival:
            order = ranking.measure.ordered([ranking.rival, *decision.unchecked])
            closer += [one for one in order[: order.index(ranking.rival)] if one not in rivals]
    if closer:
        yield f"The margin leaves out {designs(closer)}, for want of a verdict."


def _uneven(rankings: list[Ranking]) -> Iterator[str]:
    """Where the figures behind a lead are not like for like."""
    for ranking in rankings:
        yield from (f"{one.design} {text}." for one in ranking.order for text in one.problems)
    saturated = []
    for ranking in rankings:
        for one in [*ranking.winners, ranking.rival] if ranking.rival else []:
            for caveat in filter(None, one.runs.distinct("caveat")):
                yield f"{one.design} is the real system: it {caveat}."
            saturated += [one] * ranking.measure.is_saturated(one)
    if saturated:
        yield (
            f"This pace saturated {designs(saturated)}, and the share of time busy does not show "
            "how far a design fell behind."
        )


def _spared(rankings: list[Ranking], of_several: bool) -> Iterator[str]:
    winners = [one for ranking in rankings if ranking.rival for one in ranking.winners]
    if spared := {one: work for one in winners if (work := work_spared(one))}:
        kinds = " or ".join(dict.fromkeys(kind for work in spared.values() for kind in work))
        yield (
            f"{designs(spared)} won with no {kinds} in{' some of' * of_several} these runs; "
            "a longer run or an aged device (--age) would charge for that."
        )


def _unranked(board: Scoreboard, contests: list[Contest]) -> Iterator[str]:
    if empty := [contest.name for contest in contests if not contest.entrants]:
        yield f"No design has a result on {listed(empty, _MOST_PLACES)}."
    if missing := [one for contest in contests if contest.entrants for one in contest.unfinished]:
        yield f"Unranked where it has no result: {designs(missing)}."
    lacking = [
        (measure.kind, one)
        for d in board.contested
        for measure in (d.contest.measures if d.qualified else [d.contest.measure])
        for one in (d.qualified + d.unchecked if board.by_checks else d.contest.entrants)
        if not measure.ordered([one])
    ]
    if lacking:
        kinds = " or ".join(dict.fromkeys(kind for kind, _ in lacking))
        yield f"Unranked where it has no {kinds} figure: {designs(one for _, one in lacking)}."


def _noise(board: Scoreboard, timed: list[Ranking]) -> Iterator[str]:
    if erratic := [series.name for series in board.series if series.is_erratic]:
        yield (
            f"On {listed(erratic, _MOST_PLACES)}, flush rates that gave the same requests had "
            "different winners, so noise outweighs the lead."
        )
    if any(one.may_be_noise for one in timed):
        yield "A lead with 95% confidence takes --repeat 6."
        if len(timed) > 1:
            sure = sum(one.sureness == "sure" for one in timed)
            yield f"Of {len(timed)} measured rankings, {sure or 'none'} can claim that."
