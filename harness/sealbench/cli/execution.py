"""Running a suite from the command line: progress, the run folder, the table and the report."""

import json
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn
from rich.text import Text

from sealbench.cli.measure import RunFlags, SuiteFields
from sealbench.errors import UsageError
from sealbench.folders import prepare_folder
from sealbench.guarantees import Guarantees
from sealbench.machine import parse_cpus
from sealbench.manifest import build_manifest, now, suite_identity
from sealbench.plan import Plan, StreamCache, make_plan
from sealbench.report.attack_matrix import Matrix
from sealbench.requirements import required_checks, with_flush_rates, with_variants
from sealbench.results import load_run
from sealbench.run_folder import RunFolder, column_names
from sealbench.runner import OnRunProgress, run_plan
from sealbench.running import resumption
from sealbench.running.attacks import PlannedAttack, plan_attacks, run_attacks
from sealbench.running.crashes import PlannedCrashes, plan_crashes, run_crashes
from sealbench.running.record import Row
from sealbench.running.rerun import Original
from sealbench.running.resumption import Checks, Course, Manifest, Part
from sealbench.running.room import Need, check_room, needs
from sealbench.running.scratch import remove_leftovers
from sealbench.settings import OWN_SETTINGS
from sealbench.speed import mlsdisk
from sealbench.speed.targets import DISK
from sealbench.suite import ALL_DESIGNS, Suite, checked_suite

if TYPE_CHECKING:
    from sealbench.running.cluster import Cluster

_SHOWN_DIFFERENCES = 10


def flagged_suite(fields: SuiteFields, flags: RunFlags) -> Suite:
    chosen = {k: v for k, v in vars(flags).items() if v is not None and k in Suite.model_fields}
    sweeps = _sweeps(flags.sweeps or [])
    if both := chosen.keys() & sweeps.keys():
        raise UsageError(f"{min(both)} is both set and swept")

    overridden = {*chosen, *sweeps} - {"designs", "scale"} | ({"scale"} if flags.full else set())

    def rest(table: dict[str, Any]) -> dict[str, Any]:
        """A flag overrides the file's sweep of that setting too, and a workload's own setting."""
        sweep = {k: v for k, v in table.get("sweep", {}).items() if k not in chosen | sweeps}
        kept = {k: v for k, v in table.items() if k not in overridden & OWN_SETTINGS}
        return kept | {"sweep": sweep}

    fields = rest(fields) | {"workloads": list(map(rest, fields["workloads"]))}
    if flags.designs:
        chosen["all_except"] = []
        if any("designs" in workload for workload in fields["workloads"]):
            chosen["added_designs"] = flags.designs
    return checked_suite(fields | chosen | {"sweep": fields["sweep"] | sweeps})


def _sweeps(typed: list[str]) -> dict[str, list[str]]:
    sweeps: dict[str, list[str]] = {}
    for text in typed:
        key, _, values = text.partition("=")
        if not (key and values):
            raise UsageError(f"--sweep: write KEY=A,B,C, not {text!r}")
        name = key if "." in key else key.replace("-", "_")
        sweeps.setdefault(name, []).extend(value.strip() for value in values.split(","))
    return sweeps


def execute(
    fields: SuiteFields,
    flags: RunFlags,
    findings: dict[str, Any] | None = None,
    *,
    design_is_part: bool = False,
    original: Original | None = None,
    quiet: bool = False,
) -> None:
    """`findings`, which the command made beforehand, join the manifest.

    With `design_is_part`, --design may choose among the designs of the run in the folder. With
    `quiet`, the results are stored and not printed.
    """
    suite = flagged_suite(fields, flags)
    if flags.require:
        flags = replace(flags, require=required_checks(flags.require, suite))
        suite = with_flush_rates(with_variants(suite, flags.require or []))
    name = f"{original.folder.resolve().name}-repeat" if original else suite.name
    folder = RunFolder(flags.output or Path("results", _folder_name(name)))
    if original and original.folder.resolve() == folder.path.resolve():
        raise UsageError(f"a repeat of {original.folder} needs a folder of its own; -o names one")
    execution = _Execution(flags, folder, original, quiet)
    with execution.messages.status("Preparing the workloads"):
        work = execution.prepare(suite, design_is_part)
    work.manifest.update(findings or {})
    if original:
        work.manifest["warnings"] += original.check_inputs(work.manifest)
    if flags.dry_run:
        execution.rehearse(work)
    else:
        execution.perform(work)


@dataclass(frozen=True)
class _Work:
    plan: Plan
    attacks: list[PlannedAttack]
    crashes: list[PlannedCrashes]
    part: Part
    manifest: Manifest

    @property
    def checks(self) -> Checks:
        return [*self.attacks, *self.crashes]


class _Execution:
    def __init__(
        self, flags: RunFlags, folder: RunFolder, original: Original | None, quiet: bool
    ) -> None:
        self._quiet = quiet
        self.messages = Console(stderr=True)
        self._flags, self._folder, self._original = flags, folder, original
        self._cpus = None if flags.cpus is None else parse_cpus(flags.cpus)
        self._scratch = flags.scratch or folder.path
        self._is_local = flags.cluster is None
        self._streams: StreamCache = {}

    def prepare(self, suite: Suite, design_is_part: bool) -> _Work:
        part = Part(tuple(self._flags.only or ()))
        if design_is_part and not self._flags.fresh and (work := self._among_earlier(suite, part)):
            return work
        return self._work(suite, part)

    def _among_earlier(self, suite: Suite, part: Part) -> _Work | None:
        """The run in the folder, if this command differs from it only by naming fewer designs."""
        earlier, designs = resumption.resumable_manifest(self._folder), self._flags.designs
        if not designs or ALL_DESIGNS in designs or earlier is None:
            return None
        keys = "designs", "all_except", "added_designs"
        whole = suite.model_copy(update={key: earlier["suite"].get(key, []) for key in keys})
        if whole.designs == designs or suite_identity(whole) != earlier["identity"]["suite"]:
            return None
        with suppress(UsageError):  # One of its other designs may no longer exist.
            work = self._work(whole, replace(part, designs=tuple(designs)))
            specs = {s for one in work.plan.measurements for s in (one.spec.typed, one.entered_as)}
            if specs >= set(designs) and not resumption.changes(earlier, work.manifest):
                return work
        return None

    def _work(self, suite: Suite, part: Part) -> _Work:
        jobs = self._flags.jobs
        plan = make_plan(suite, jobs == 1, self._streams)
        if self._original:
            plan = self._original.narrowed(plan)
        manifest = build_manifest(plan, self._scratch, self._cpus, jobs, not self._is_local)
        return _Work(plan, plan_attacks(plan), plan_crashes(plan), part, manifest)

    def _decide(self, work: _Work) -> Course:
        return resumption.decide(
            self._folder, work.manifest, work.plan, work.checks, work.part, self._flags.fresh
        )

    def _needs(self, work: _Work, course: Course) -> list[Need]:
        to_run = course.wanted - course.kept
        chosen = [one for one in work.plan.measurements if one.id in to_run and not one.skip_reason]
        return needs(chosen, self._flags.jobs)

    def rehearse(self, work: _Work) -> None:
        from sealbench.cli.dry_run import print_dry_run

        course = self._decide(work)
        measurements = [one for one in work.plan.measurements if one.id in course.wanted]
        checks = [one for one in work.checks if one.id in course.wanted]
        for warning in work.manifest["warnings"]:
            self._note(warning)
        print_dry_run(measurements, checks, course.kept, self._flags.jobs, self._flags.as_json)
        if self._is_local:
            check_room(self._needs(work, course), self._scratch, self._flags.jobs)

    def perform(self, work: _Work) -> None:
        peer = mlsdisk.find_benchmark() if self._is_local and _disk_rows(work.plan) else None
        with ExitStack() as held:
            # A folder that holds nothing is not even made until the run is known to fit.
            if self._folder.path.exists():
                held.enter_context(self._folder.locked())
            course = self._decide(work)
            cluster = self._make_ready(work, course, held)
            held.enter_context(self._folder.locked())
            course = self._decide(work)
            manifest = self._begin(course, cluster)

            listed = [one for one in work.plan.measurements if one.id not in course.left_out]
            plan = replace(work.plan, measurements=listed or work.plan.measurements)
            with _progress(self.messages, plan) as on_progress:
                rows = run_plan(
                    *(plan, self._folder, self._scratch, self._cpus, on_progress),
                    wanted=course.wanted,
                    jobs=self._flags.jobs,
                    cluster=cluster,
                )
            if peer and _disk_rows(work.plan) & course.wanted:
                with self.messages.status("Running MlsDisk's benchmark"):
                    manifest["mlsdisk"] = mlsdisk.run_benchmark(peer, self._scratch)
            with self.messages.status("Attacking") as status:
                cells = run_attacks(work.attacks, self._folder, course.wanted, status.update)
                crashes = run_crashes(work.crashes, self._folder, course.wanted, status.update)
            asked = [row for row in rows if row["measurement_id"] in course.wanted]
            went_well = self._conclude(manifest, asked, cells)
            if not (self._kept_promises(crashes) and went_well):
                raise typer.Exit(1)

    def _make_ready(self, work: _Work, course: Course, held: ExitStack) -> "Cluster | None":
        """Refuses a run that has nowhere to go, before anything in the folder changes."""
        flags, wanted = self._flags, self._needs(work, course)
        if flags.cluster is not None:
            from sealbench.running.cluster import Cluster

            terms = flags.scratch, self._cpus, flags.jobs
            cluster = Cluster(flags.cluster, work.plan, wanted, *terms, self._note)
            site = held.enter_context(cluster).first_site()
            work.manifest.update({name: site[name] for name in ("runtimes", "machine", "scratch")})
            return cluster
        if flags.scratch:
            prepare_folder(flags.scratch, "scratch folder")
        remove_leftovers(self._scratch)
        if earlier := resumption.resumable_manifest(self._folder):
            remove_leftovers(Path(earlier["scratch"]["path"]))
        check_room(wanted, self._scratch, flags.jobs)
        return None

    def _begin(self, course: Course, cluster: "Cluster | None") -> Manifest:
        manifest, message = resumption.begin(self._folder, course)
        if message:
            self.messages.print(Text(message), soft_wrap=True)
        for warning in manifest["warnings"]:
            self._note(warning)

        def add_machine(name: str, site: dict[str, Any]) -> None:
            if name not in manifest.setdefault("machines", {}):
                manifest["machines"][name] = site
                self._folder.save_manifest(manifest)

        if cluster:
            cluster.on_machine = add_machine
        return manifest

    def _conclude(self, manifest: Manifest, rows: list[Row], cells: list[Row]) -> bool:
        """Whether all went well."""
        # Only now, so that bad input is refused without waiting for pandas.
        from sealbench.report.contents import Question, make_report
        from sealbench.report.html import render_report
        from sealbench.report.terminal import print_results

        folder, as_json = self._folder, self._flags.as_json
        verdict = self._original and self._original.verdict(rows, cells, manifest["profiles"])
        if self._original and verdict:
            sentence = verdict.sentence(str(self._original.folder))
            manifest["repeat"] = {"identical": verdict.identical, "summary": sentence} | asdict(
                verdict
            )
        if required := self._flags.require or (
            self._original and self._original.run.manifest.get("require")
        ):
            manifest["require"] = required
        notes = manifest["warnings"] + ([sentence] if verdict else [])
        run = replace(load_run(folder.path), manifest=manifest | {"warnings": notes})
        with self.messages.status("Writing the report") as status:
            question = Question(attack_leaders=not self._flags.no_attacks)
            known = Guarantees.of_folders(folder.path)
            report = make_report([run], known, question, lambda text: status.update(Text(text)))
            report.keep_checks(folder)
            folder.save_report(render_report(report))
        folder.save_manifest(manifest | {"under_way": None, "finished": now()})

        output = self.messages if as_json else Console()
        if as_json and not self._quiet:
            blank = dict.fromkeys(column_names(rows)) if rows else {}
            print(json.dumps([blank | row for row in rows], indent=2))
        elif rows and not self._quiet:
            print_results(output, report, {row["comparison"] for row in rows})
        if cells and not self._quiet:
            _print_attacks(output, cells)
        output.print(Text(f"Report: {folder.report.absolute()}", "bold"), soft_wrap=True)

        problems = _problems(rows, cells)
        if verdict and verdict.identical:
            output.print(Text(sentence, "green"), soft_wrap=True)
        elif verdict:
            problems += [sentence, *verdict.differences[:_SHOWN_DIFFERENCES]]
        for problem in problems:
            self.messages.print(Text(problem, "red"), soft_wrap=True)
        return not problems

    def _kept_promises(self, crashes: list[Row]) -> bool:
        for found in (one for one in crashes if not one["passed"]):
            problem = f"{found['design']} breaks its promise in {found['broken']:,} crash states. "
            problem += f"To see one: {found['failures'][0]['command']}"
            self.messages.print(Text(problem, "red"), soft_wrap=True)
        return all(one["passed"] for one in crashes)

    def _note(self, text: str) -> None:
        self.messages.print(Text(f"Note: {text}", "yellow"))


def _disk_rows(plan: Plan) -> set[str]:
    """The timed measurements that MlsDisk's benchmark is set beside."""
    return {one.id for one in plan.measurements if one.timed and one.settings.experiment == DISK}


def _problems(rows: list[Row], cells: list[Row]) -> list[str]:
    problems = []
    if failed := [row for row in rows if row["status"] == "failed"]:
        summary = f"{len(failed)} of {len(rows)} measurements failed. The first: "
        problems.append(summary + failed[0]["reason"])
    unjudged = [cell for cell in cells if cell["verdict"] == "error" and not cell["bugs"]]
    problems += [f"{c['attack']} on {c['design']}: {c['evidence']}" for c in unjudged[:1]]
    return problems + Matrix(cells).failures()


def _print_attacks(console: Console, cells: list[Row]) -> None:
    from sealbench.attack.result import AttackResult
    from sealbench.report.attack_terminal import print_matrix

    stored = ({k: v for k, v in cell.items() if k != "broken_promises"} for cell in cells)
    console.print()
    print_matrix(console, [AttackResult(**fields) for fields in stored])


def _folder_name(suite_name: str) -> str:
    return re.sub(r"[^\w.-]", "_", suite_name).strip(".-")[:60] or "run"


@contextmanager
def _progress(console: Console, plan: Plan) -> Iterator[OnRunProgress]:
    columns = BarColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    # Redrawing competes with the worker for the machine, so it is rare.
    with Progress(
        *columns,
        console=console,
        transient=True,
        refresh_per_second=2,
        disable=not console.is_terminal,
    ) as progress:
        total = len(plan.measurements)
        whole, current = progress.add_task("", total=total), progress.add_task("", total=1)

        def on_progress(index: int, phase: str, done: float) -> None:
            planned = plan.measurements[index]
            name = f"{index + 1}/{total} {planned.comparison}"
            progress.update(whole, completed=index, description=name)
            progress.update(current, completed=done, description=f"{planned.spec.typed}: {phase}")

        yield on_progress
