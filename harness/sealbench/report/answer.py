"""The opening of a report: what wins, by how much, how surely, and what it does not stop."""

from dataclasses import dataclass

from sealbench.guarantees import Guarantees
from sealbench.report.caveats import caveats
from sealbench.report.contests import Contest
from sealbench.report.decisions import decide
from sealbench.report.exclusions import exclusion_lines
from sealbench.report.headline import headline
from sealbench.report.margins import opening_lines
from sealbench.report.overview import Overview, overview
from sealbench.report.phrases import Line
from sealbench.report.scoreboard import Scoreboard
from sealbench.report.weaknesses import Winner, weakness_lines, winners


@dataclass(frozen=True)
class Answer:
    """However large the run, it stays short. The rest is with each workload, and in the JSON."""

    board: Scoreboard
    headline: str
    lines: list[Line]
    overview: Overview | None
    winners: list[Winner]
    weaknesses: list[Line]
    exclusions: list[Line]
    caveats: list[str]


def answer_to(
    contests: list[Contest], required: list[str], guarantees: Guarantees, attacks: list[str]
) -> Answer:
    """`attacks` are all that there are."""
    decisions = [decide(one, guarantees, required) for one in contests if one.entrants]
    board = Scoreboard(decisions, required)
    leading = winners(board.contested, guarantees, attacks)
    return Answer(
        board,
        headline(board),
        opening_lines(board),
        overview(board),
        leading,
        weakness_lines(leading),
        exclusion_lines(decisions) if required else [],
        caveats(board, contests),
    )
