"""What to measure: every workload, on every design and runtime, at every point of a sweep."""

import re
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Discriminator, Field, Tag, ValidationError
from pydantic_core import ErrorDetails

from sealbench import sweeps
from sealbench.catalog import catalog, home_runtime, resolve
from sealbench.defaults import DEFAULT_MEMORY
from sealbench.errors import UsageError, describe
from sealbench.fio.workload import FioWorkload
from sealbench.model import profiles
from sealbench.resources import bundled
from sealbench.runtimes import RUNTIMES, known_runtime
from sealbench.runtimes.base import Host
from sealbench.suite_errors import Location, MisplacedError, Origin, plain_message, suggestion
from sealbench.text_files import read_settings
from sealbench.units import BLOCK_SIZE, parse_size
from sealbench.workloads import Checked, PatternWorkload, Size, Sweep, TraceWorkload

DEFAULT_DESIGNS = ["mht-inplace", "log-structured", "fat-slab", "crypt", "plain"]
ALL_DESIGNS = ALL_ATTACKS = "all"
# Each kind of workload is known by a key that only it has.
_KINDS = {"trace": "(trace)", "fio": "(fio)", "pattern": "(pattern)"}
_MODELS: dict[object, type[Checked]] = {
    "(trace)": TraceWorkload,
    "(fio)": FioWorkload,
    "(pattern)": PatternWorkload,
}
_SECONDS = {"ms": 0.001, "": 1, "s": 1, "m": 60, "min": 60, "h": 3600}
_FROM_FLAGS = Origin()


def _kind_of(workload: object) -> str:
    keys = workload if isinstance(workload, dict) else getattr(workload, "__dict__", {})
    return next((kind for key, kind in _KINDS.items() if key in keys), "(pattern)")


def _seconds(typed: object) -> object:
    if not isinstance(typed, str):
        return typed
    match = re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]{1,9})?) ?([a-z]*)", typed.strip())
    if not match or match[2] not in _SECONDS:
        raise ValueError(f"{typed!r} is not a time; write one such as 90s, 10min or 2h")
    return float(match[1]) * _SECONDS[match[2]]


def _fraction(typed: object) -> float:
    text = str(typed).strip()
    if re.fullmatch(r"[0-9]{1,9}/[1-9][0-9]{0,9}|[0-9]{0,9}\.?[0-9]{1,20}(e-[0-9]{1,2})?", text):
        fraction = Fraction(text)
        if 0 < fraction <= 1:
            return float(fraction)
    raise ValueError(f"{typed!r} is not a scale; write a fraction up to 1, such as 0.25 or 1/16")


Workload = Annotated[
    Annotated[PatternWorkload, Tag("(pattern)")]
    | Annotated[TraceWorkload, Tag("(trace)")]
    | Annotated[FioWorkload, Tag("(fio)")],
    Discriminator(_kind_of),
]


class Suite(Checked):
    version: Literal[1] = 1
    name: str
    description: str = ""
    designs: Annotated[list[str], Field(min_length=1)] = DEFAULT_DESIGNS
    all_except: list[str] = Field(default=[])
    runtimes: Annotated[list[str], Field(min_length=1)] = Field(default=["native"])
    host: Host = "file"
    memory: Size = parse_size(DEFAULT_MEMORY)
    memory_disk: Size | None = None
    crypto: str = ""
    requests_per_ecall: Annotated[int, Field(ge=1, le=4096)] = 1
    switchless: bool = False
    profiles: list[str] = Field(default=[])
    repeat: Annotated[int, Field(ge=1, le=1000)] = 1
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 1
    scale: Annotated[float, BeforeValidator(_fraction)] = 1.0
    timeout: Annotated[float, Field(gt=0, le=10**8), BeforeValidator(_seconds)] | None = None
    reuse_images: bool = False
    sweep: Sweep = Field(default={})
    attacks: list[str] = Field(default=[])  # Built-in ones, or script files.
    workloads: Annotated[list[Workload], Field(min_length=1)]

    @property
    def budget_bytes(self) -> int:
        if self.scale == 1:
            return self.memory
        return max(round(self.memory * self.scale / BLOCK_SIZE), 1) * BLOCK_SIZE

    def beside(self, folder: Path) -> Self:
        """The same, with the files that it names taken relative to a folder."""
        workloads = [workload.beside(folder) for workload in self.workloads]
        attacks = [str(folder / name) if is_script(name) else name for name in self.attacks]
        specs = [profiles.beside(spec, folder) for spec in self.profiles]
        return self.model_copy(
            update={"workloads": workloads, "attacks": attacks, "profiles": specs}
        )


def is_script(attack: str) -> bool:
    return attack.endswith(".py") or "/" in attack


def checked_suite(fields: dict[str, Any], origin: Origin = _FROM_FLAGS) -> Suite:
    try:
        suite = Suite.model_validate(fields)
        list(sweeps.points(suite))
    except ValidationError as error:
        problems = [_explain(problem, origin) for problem in error.errors()]
        raise UsageError("; ".join(dict.fromkeys(problems))) from None
    except MisplacedError as error:
        raise UsageError(origin.explain(error.location, str(error))) from None
    return suite


def _explain(problem: ErrorDetails, origin: Origin) -> str:
    location, message = problem["loc"], plain_message(problem)
    if problem["type"] == "extra_forbidden":
        message = "no such setting" + _meant(location)
    return origin.explain(tuple(step for step in location if step not in _MODELS), message)


def _meant(location: Location) -> str:
    model = next((_MODELS[step] for step in location if step in _MODELS), None)
    if model and location[-1] in Suite.model_fields:
        return "; it belongs to the whole suite, above the first table"
    known = [*model.model_fields, *_KINDS] if model else list(Suite.model_fields)
    return suggestion(location[-1], known)


def builtin_suites() -> dict[str, Path]:
    return {path.stem: path for path in sorted(bundled("suites").glob("*.toml"))}


def load_suite(name_or_path: str) -> Suite:
    path = builtin_suites().get(name_or_path, Path(name_or_path))
    try:
        text = read_settings(path, "a suite")
        fields = tomllib.loads(text)
    except OSError as error:
        known = ", ".join(builtin_suites())
        raise UsageError(f"{describe(error)}; the built-in suites are {known}") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise UsageError(f"{path} is not a TOML file: {error}") from None
    origin = Origin(str(path), text)
    suite = checked_suite({"name": path.stem} | fields, origin).beside(path.parent)
    _check_names(suite, origin)
    return suite


def _check_names(suite: Suite, origin: Origin) -> None:
    """Planning would refuse these too, but could not say where they are."""
    for name in suite.runtimes:
        with _at(origin, ("runtimes",), suggestion(name, RUNTIMES)):
            known_runtime(name)
    for spec in suite.designs:
        with _at(origin, ("designs",), ""):
            _check_spec(spec)
    for spec in suite.profiles:
        with _at(origin, ("profiles",), ""):
            profiles.load_profile(spec)
    own = [(("workloads", n, "sweep"), one.sweep) for n, one in enumerate(suite.workloads)]
    for place, sweep in [(("sweep",), suite.sweep), *own]:
        for key in filter(sweeps.is_design_option, sweep):
            design, _, option = key.partition(".")
            with _at(origin, (*place, key), ""):
                _check_option_names(design, [option])
    if named := [name for name in suite.attacks if name != ALL_ATTACKS]:
        from sealbench.attack.scripts import load_script

        for name in named:
            with _at(origin, ("attacks",), ""):
                load_script(name)


def _check_spec(spec: str) -> None:
    if spec != ALL_DESIGNS and home_runtime(spec) == "native":
        design, _, options = spec.partition(":")
        _check_option_names(design, re.findall(r"(?:^|,)(\w+)=", options))
        resolve(spec)


def _check_option_names(design: str, options: list[str]) -> None:
    if home_runtime(design) != "native":
        return
    designs = catalog().designs
    if design not in designs:
        hint = suggestion(design, designs) or f"; the designs are {', '.join(designs)}"
        raise UsageError(f"unknown design {design!r}{hint}")
    known = [option.name for option in designs[design].options]
    if unknown := [option for option in options if option not in known]:
        hint = suggestion(unknown[0], known) or f"; it has {', '.join(known) or 'none'}"
        raise UsageError(f"unknown option {unknown[0]!r} of {design}{hint}")


@contextmanager
def _at(origin: Origin, location: Location, hint: str) -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise UsageError(origin.explain(location, f"{error}{hint}")) from None
