"""How the flags of a command override its suite."""

from typing import Any

from sealbench.cli.run_flags import RunFlags, SuiteFields
from sealbench.errors import UsageError
from sealbench.settings import OWN_SETTINGS
from sealbench.suite import Suite, checked_suite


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
