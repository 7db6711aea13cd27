"""The end of a run: its report, what it prints, and whether it went well."""

import json
from dataclasses import asdict, dataclass, replace

from rich.console import Console
from rich.text import Text

from sealbench.attack.result import AttackResult
from sealbench.cli.run_flags import RunFlags
from sealbench.guarantees import Guarantees
from sealbench.manifest import now
from sealbench.report import html, terminal
from sealbench.report.attack_matrix import Matrix
from sealbench.report.attack_terminal import print_matrix
from sealbench.report.console import inert
from sealbench.report.contents import Question, Report, make_report
from sealbench.results import load_run
from sealbench.run_folder import RunFolder, column_names
from sealbench.running.record import Row
from sealbench.running.rerun import Original
from sealbench.running.resumption import Manifest

_SHOWN_DIFFERENCES = 10


@dataclass(frozen=True)
class Conclusion:
    flags: RunFlags
    folder: RunFolder
    original: Original | None
    messages: Console
    quiet: bool

    def draw(
        self, manifest: Manifest, rows: list[Row], cells: list[Row], crashes: list[Row]
    ) -> bool:
        """Whether all went well."""
        verdict = self.original and self.original.verdict(rows, cells, manifest["profiles"])
        sentence = ""
        if self.original and verdict:
            sentence = verdict.sentence(str(self.original.folder))
            summary = {"identical": verdict.identical, "summary": sentence}
            manifest["repeat"] = summary | asdict(verdict)
        if required := self.flags.require or (
            self.original and self.original.run.manifest.get("require")
        ):
            manifest["require"] = required
        report = self._save_report(manifest, [sentence] if verdict else [])
        self.folder.save_manifest(manifest | {"under_way": None, "finished": now()})

        output = self.messages if self.flags.as_json else Console()
        if not self.quiet:
            self._print_results(output, report, rows, cells)
        output.print(Text(f"Report: {self.folder.report.absolute()}", "bold"), soft_wrap=True)

        problems = _problems(rows, cells)
        if verdict and verdict.identical:
            output.print(Text(sentence, "green"), soft_wrap=True)
        elif verdict:
            problems += [sentence, *verdict.differences[:_SHOWN_DIFFERENCES]]
        problems += [_broken_promise(found) for found in crashes if not found["passed"]]
        for problem in problems:
            self.messages.print(inert(problem, "red"), soft_wrap=True)
        return not problems

    def _save_report(self, manifest: Manifest, notes: list[str]) -> Report:
        noted = manifest | {"warnings": manifest["warnings"] + notes}
        run = replace(load_run(self.folder.path), manifest=noted)
        with self.messages.status("Writing the report") as status:
            question = Question(attack_leaders=not self.flags.no_attacks)
            known = Guarantees.of_folders(self.folder.path)
            report = make_report([run], known, question, lambda text: status.update(Text(text)))
            report.keep_checks(self.folder)
            self.folder.save_report(html.render_report(report))
        return report

    def _print_results(
        self, output: Console, report: Report, rows: list[Row], cells: list[Row]
    ) -> None:
        if self.flags.as_json:
            blank = dict.fromkeys(column_names(rows)) if rows else {}
            print(json.dumps([blank | row for row in rows], indent=2))
        elif rows:
            terminal.print_results(output, report, {row["comparison"] for row in rows})
        if cells:
            stored = ({k: v for k, v in cell.items() if k != "broken_promises"} for cell in cells)
            output.print()
            print_matrix(output, [AttackResult(**fields) for fields in stored])


def _problems(rows: list[Row], cells: list[Row]) -> list[str]:
    problems = []
    if failed := [row for row in rows if row["status"] == "failed"]:
        summary = f"{len(failed)} of {len(rows)} measurements failed. The first: "
        problems.append(summary + failed[0]["reason"])
    unjudged = [cell for cell in cells if cell["verdict"] == "error" and not cell["bugs"]]
    problems += [f"{c['attack']} on {c['design']}: {c['evidence']}" for c in unjudged[:1]]
    return problems + Matrix(cells).failures()


def _broken_promise(found: Row) -> str:
    problem = f"{found['design']} breaks its promise in {found['broken']:,} crash states."
    return f"{problem} To see one: {found['failures'][0]['command']}"
