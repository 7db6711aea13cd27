"""The opening of a report: what wins, by how much, how surely, and what it does not stop."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from sealbench.guarantees import Guarantees
from sealbench.report import phrases
from sealbench.report.attack_matrix import is_lesser_leak
from sealbench.report.contestants import Contestant
from sealbench.report.contests import PROTECTION, Decision, winners_of
from sealbench.report.flush_rates import Series, series_of, workload_name
from sealbench.report.formats import MISSING, listed
from sealbench.report.notes import work_spared
from sealbench.report.ranking import Ranking
from sealbench.runtimes import RUNTIMES
from sealbench.statistics import CONFIDENCE

Line = tuple[str, str]  # A label, and its text.

# However large the run, the opening stays short. The rest is with each workload, and in the JSON.
_MOST_ROWS = 12
_MOST_GROUPS = 24
_MOST_SERIES = 2
_MOST_NAMED = 6
_MOST_EXCLUDED = 12
_SAME = "the same"


@dataclass(frozen=True)
class Gap:
    """Something that the answer lacks, and the command that would supply it."""

    text: str
    command: str = ""


@dataclass(frozen=True)
class Overview:
    headings: list[str]
    rows: list[tuple[Decision, list[str]]]  # With the first decision that the row covers.


@dataclass(frozen=True)
class Answer:
    decisions: list[Decision]
    guarantees: Guarantees
    required: list[str]
    attacks: list[str]  # All that there are.
    gaps: list[Gap] = field(default_factory=list)

    @cached_property
    def series(self) -> list[Series]:
        return series_of(self.decisions)

    @cached_property
    def _by_checks(self) -> bool:
        """With no check to go by, the plain ranking is all that there is."""
        return bool(self.required) or any(decision.passing for decision in self.decisions)

    def _ranking(self, decision: Decision) -> Ranking | None:
        return decision.passing if self._by_checks else decision.overall

    @cached_property
    def _contested(self) -> list[Decision]:
        """A design that ran alone has won nothing."""
        return [d for d in self.decisions if len(d.contest.entrants) > 1] or self.decisions

    @cached_property
    def _has_experiments(self) -> bool:
        """Wins over different fields of designs do not add up."""
        return len({d.contest.workload.first["experiment"] for d in self._contested}) > 1

    @cached_property
    def _main(self) -> Decision | None:
        """The only contest, or that of the only workload at its own flush rate."""
        if len(self._contested) == 1:
            return self._contested[0]
        own = [d for d in self._contested if "sweep_flush_every" not in d.contest.workload.first]
        is_one = len(own) == len(set(map(workload_name, self._contested))) == 1
        return own[0] if is_one and self._ranking(own[0]) else None

    def _that(self, plural: bool = False) -> str:
        if self.required:
            return f"that {'pass' if plural else 'passes'} {listed(self.required)}"
        return "that protect" if plural else "that protects"

    def _title(self, decision: Decision, plural: bool = False) -> str:
        best = f"the {phrases.superlative(decision.contest.measure)}"
        return f"{best} {self._that(plural)}" if self._by_checks else best

    @cached_property
    def headline(self) -> str:
        if not self.decisions:
            return "No measurement of a design finished, so nothing wins."
        if not any(map(self._ranking, self.decisions)):
            verb = f"to pass {listed(self.required)}" if self.required else "a figure to rank"
            return f"No configuration {'was shown' if self.required else 'has'} {verb}."
        if all(len(decision.contest.entrants) == 1 for decision in self.decisions):
            names = list(dict.fromkeys(d.contest.entrants[0].design for d in self.decisions))
            text = f"There is nothing to rank: {listed(names, _MOST_NAMED)} had no rival."
            if self.required:
                count = sum(decision.passing is not None for decision in self.decisions)
                where = f" in {count} of {_comparisons(len(self.decisions))}"
                text += f" It passes {listed(self.required)}{where * (len(self.decisions) > 1)}."
            return text
        if (only := self._main) and (ranking := self._ranking(only)):
            tie = ranking.sureness == "tie"
            title = self._title(only, tie)
            if ranking.sureness == "alone":
                goal = f"pass {listed(self.required)}" if self.required else "protect"
                title = f"the only one shown to {goal}" if self._by_checks else title
            verb = "tie as" if tie else "is"
            return f"On {only.contest.name}, {phrases.winners(ranking)} {verb} {title}."
        if self._has_experiments:
            return "Each experiment has its own designs, and so its own winners."
        by_title: dict[str, list[Decision]] = {}
        for decision in self._contested:
            title = f"T{self._title(decision)[1:]} ({_kind(self._contested, decision)})"
            by_title.setdefault(title, []).append(decision)
        return " ".join(
            f"{title}, in {_comparisons(len(decisions))}: {_tally(decisions, self._ranking)}."
            for title, decisions in by_title.items()
        )

    @cached_property
    def lines(self) -> list[Line]:
        """What goes right below the headline."""
        if self._main:
            return self.lines_of(self._main) + self._flush_lines()
        lines = self._flush_lines()
        if self._has_experiments:
            titles = dict.fromkeys(map(self._title, self._contested))
            return [("A winner", f"{', or '.join(titles)}, in one comparison."), *lines]
        for kind in dict.fromkeys(d.contest.measure.kind for d in self._contested):
            of_kind = [d for d in self._contested if d.contest.measure.kind == kind]
            if self._by_checks:
                tally = _tally(of_kind, lambda decision: decision.overall)
                lines.append((f"Of all designs ({kind})", f"{tally}."))
        for profile in dict.fromkeys(
            d.modelled.leader.profile for d in self._contested if d.modelled
        ):
            priced = [
                d for d in self._contested if d.modelled and d.modelled.leader.profile == profile
            ]
            tally = _tally(priced, lambda decision: decision.modelled)
            lines.append((f"Modelled on {profile}, of those {self._that(True)}", f"{tally}."))
        return lines

    def lines_of(self, decision: Decision) -> list[Line]:
        contest, passing, overall = decision.contest, decision.passing, decision.overall
        kind = contest.measure.kind.capitalize()
        kind += f" in {contest.runtime}" * (kind == "Measured" and contest.runtime != "native")
        lines = []
        if passing:
            lines.append((f"{kind}, of those {self._that(True)}", phrases.in_full(passing)))
        elif self._by_checks:
            lines.append((f"Of those {self._that(True)}", f"{_no_winner(decision)}."))
        if overall and not passing:
            lines.append((f"{kind}, of all designs", phrases.in_full(overall)))
        elif overall and passing and overall.leader is not passing.leader:
            factor = contest.measure.advantage(overall.leader, passing.leader)
            own = phrases.figure(contest.measure, overall.leader)
            margin = phrases.margin(contest.measure, factor, passing.leader)
            close = ", too close to call" * (passing.leader in overall.winners)
            lines.append(
                (f"{kind}, of all designs", f"{overall.leader.design}, {own}, {margin}{close}.")
            )
        if decision.modelled:
            label = f"Modelled on {decision.modelled.leader.profile}, of those {self._that(True)}"
            lines.append((label, phrases.in_full(decision.modelled)))
        return lines

    def _flush_lines(self) -> list[Line]:
        swept = [series for series in self.series if len(series.decisions) > 1]
        if not swept or not self._by_checks:
            return []
        if len(swept) <= _MOST_SERIES and not self._has_experiments:
            return [line for series in swept for line in self.flush_lines_of(series)]
        judged = [series for series in swept if series.changes() is not None]
        changing = [series.name for series in judged if series.changes()]
        if not judged:
            return [("Flush rate", "no workload has a winner at two rates.")]
        text = f"the winner changes with it on {len(changing)} of {len(judged)} swept workloads"
        text += f": {listed(changing, _MOST_NAMED)}." if changing else "."
        return [("Flush rate", f"{text} Each workload's section says how, and how surely.")]

    def flush_lines_of(self, series: Series) -> list[Line]:
        if len(series.decisions) < 2 or not any(series.rankings(modelled=False)):
            return []
        label = f"Flush rate, on {series.name}" if len(self.series) > 1 else "Flush rate"
        has_model = series.changes(modelled=True) is not None
        lines = [(label, series.sentence()), (f"{label}, modelled", series.sentence(modelled=True))]
        return lines[: 1 + has_model]

    @cached_property
    def overview(self) -> Overview | None:
        """A row for each contest, or for each experiment or workload if there are many."""
        if len(self._contested) < 2:
            return None
        if len(self._contested) <= _MOST_ROWS:
            headings = ["workload", "winner", "by how much", "how surely", "modelled winner"]
            return Overview(headings, [(one, self._row(one)) for one in self._contested])
        groups: dict[tuple[str, str], list[Decision]] = {}
        for one in self._contested:
            name = (
                one.contest.workload.first["experiment"] or one.contest.workload.first["workload"]
            )
            groups.setdefault((name, one.contest.measure.kind), []).append(one)
        rows = []
        for (name, _), of in groups.items():
            own, modelled = _tally(of, self._ranking), _tally(of, lambda one: one.modelled)
            rows.append(
                (
                    of[0],
                    [name, f"{own} ({_kind(of, of[0])})", _SAME if modelled == own else modelled],
                )
            )
        fits = 1 < len(rows) <= _MOST_GROUPS
        return Overview(["part", "winners", "modelled winners"], rows) if fits else None

    def _row(self, decision: Decision) -> list[str]:
        ranking, modelled = self._ranking(decision), decision.modelled
        cells = [_no_winner(decision), MISSING, MISSING]
        if ranking:
            lead = f"{ranking.measure.kind} {phrases.lead(ranking)}"
            cells = [phrases.winners(ranking), lead, phrases.sureness(ranking)]
        last = phrases.winners_or_tie(modelled) if modelled else MISSING
        last = _SAME if ranking and last == phrases.winners_or_tie(ranking) else last
        return [decision.contest.name, *cells, last]

    @cached_property
    def winners(self) -> list[Contestant]:
        return winners_of(self._contested, overall=not self.required)

    def untried(self, contestant: Contestant) -> list[str]:
        """The attacks that have no verdict on it."""
        cells = self.guarantees.cells_of(contestant.resolved)
        verdicts = {name: cell["verdict"] for name, cell in cells.items()}
        return [a for a in self.attacks if verdicts.get(a, "error") in ("error", "not-applicable")]

    def unstopped(self, contestant: Contestant) -> list[str]:
        return [a for a in self.attacks if a in self.guarantees.unstopped(contestant.resolved)]

    @cached_property
    def weaknesses(self) -> list[Line]:
        lines = []
        for winner in self.winners:
            unstopped, untried = self.unstopped(winner), self.untried(winner)
            tried = len(self.attacks) - len(untried)
            if not tried:
                continue
            cells = self.guarantees.cells_of(winner.resolved)
            named = [name + " (in part)" * is_lesser_leak(cells[name]) for name in unstopped]
            if not unstopped:
                text = f"stopped every attack that was run, {tried} of {len(self.attacks)}."
            elif named == self.attacks:
                text = f"stops none of the {tried} attacks."
            else:
                text = f"does not stop {listed(named, len(named))}."
            text += f" No verdict on {listed(untried)}." * bool(untried)
            if (
                crashes := self.guarantees.standing(winner.resolved, "consistency")
            ).outcome == "failed":
                text += f" A power cut damages it: {crashes.reason}."
            lines.append((winner.design, text))
        # One spec is several configurations if workloads set its spare space.
        return list(dict.fromkeys(lines))[:_MOST_NAMED]

    @cached_property
    def exclusions(self) -> list[Line]:
        """Only where the user required something. Designs with the same reason share a line."""
        places: dict[tuple[str, str], list[str]] = {}
        entered: Counter[str] = Counter()
        for decision in self.decisions if self.required else []:
            entered.update(one.design for one in decision.contest.entrants)
            for exclusion in decision.excluded:
                why = "; ".join(
                    f"{check} {s.outcome} ({s.reason})" for check, s in exclusion.shortfalls.items()
                )
                key = exclusion.contestant.design, why
                places.setdefault(key, []).append(decision.contest.name)
        designs: dict[str, list[str]] = {}
        for (design, why), names in places.items():
            where = f", on {listed(names, 3)}" * (len(names) < entered[design])
            designs.setdefault(f"{why}{where}.", []).append(design)
        lines = [(listed(names, _MOST_NAMED), why) for why, names in designs.items()]
        if (rest := len(lines) - _MOST_EXCLUDED) > 0:
            lines[_MOST_EXCLUDED:] = [(f"And {rest} more", "are in report --json.")]
        return lines

    @cached_property
    def caveats(self) -> list[str]:
        """What could make a winner of the wrong design."""
        rankings = [ranking for d in self._contested if (ranking := self._ranking(d))]
        timed = [one for one in rankings if one.measure.kind == "measured"]
        runtimes = dict.fromkeys(one.leader.origin["runtime"] for one in timed)
        lines = [RUNTIMES[name].caveat for name in runtimes if name in RUNTIMES]
        if self.required and (
            rivals := {o.design: 0 for d in self.decisions for o in d.unchecked_rivals}
        ):
            lines.append(f"{listed(list(rivals), 3)} might win, if shown to pass.")
        if len(timed) < len(rankings):
            lines.append("Where nothing was timed, the ranking is by bytes moved, not by speed.")
        winners = [one for ranking in rankings if ranking.rival for one in ranking.winners]
        spared: dict[str, dict[str, None]] = {}
        for one in winners:
            lines += [f"{one.design} {problem}" for problem in one.problems]
            real = filter(None, one.runs.distinct("caveat"))
            lines += [f"{one.design} is the real system: it {caveat}." for caveat in real]
            for work in work_spared(one):
                spared.setdefault(work, {})[one.design] = None
        some = " some of" * (len(self._contested) > 1)
        if names := list(dict.fromkeys(name for of_work in spared.values() for name in of_work)):
            lines.append(
                f"{listed(names, 3)} won with no {' or '.join(spared)} in{some} these runs; "
                "a longer run or an aged device (--age) would charge for that."
            )
        missing = {one.design: None for d in self.decisions for one in d.contest.unfinished}
        if missing:
            lines.append(f"Unranked where it has no result: {listed(list(missing), _MOST_NAMED)}.")
        if any(one.rival and not one.factor.confidence >= CONFIDENCE for one in timed):
            sure = sum(one.sureness == "sure" for one in timed)
            count = f"Of {len(timed)} measured rankings, {sure or 'none'} can claim that."
            lines += ["A lead with 95% confidence takes --repeat 6.", count * (len(timed) > 1)]
        if self._by_checks and not self.required:
            lines.append(
                f"To protect is to stop {listed(PROTECTION)}; --require names other checks."
            )
        return [line for line in dict.fromkeys(lines) if line]


def _comparisons(count: int) -> str:
    return f"{count} comparison{'s' * (count != 1)}"


def _kind(decisions: list[Decision], example: Decision) -> str:
    kind = example.contest.measure.kind
    once = all(one.runs.count == 1 for d in decisions for one in d.contest.entrants)
    return kind + " once" * (once and kind == "measured")


def _no_winner(decision: Decision) -> str:
    return "none" if all(exclusion.failed for exclusion in decision.excluded) else "unknown"


def _tally(decisions: list[Decision], ranking_of: Callable[[Decision], Ranking | None]) -> str:
    rankings = [ranking for ranking in map(ranking_of, decisions) if ranking]
    wins = Counter(one.leader.design for one in rankings if one.sureness != "tie")
    leading = wins.most_common(4 if len(wins) <= 4 else 3)
    others = wins.total() - sum(count for _, count in leading)
    rest = ("others", others), ("a tie", len(rankings) - wins.total())
    unwon = Counter(_no_winner(one) for one in decisions if not ranking_of(one))
    counts = [*leading, *rest, *unwon.items()]
    return listed([f"{name} in {count}" for name, count in counts if count])
