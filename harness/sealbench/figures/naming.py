"""What designs, workloads and the points of a sweep are called in a figure or a table."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from numbers import Real

import pandas as pd

from sealbench.errors import UsageError
from sealbench.figures.points import PROFILE, Folded
from sealbench.figures.quantities import name_of, name_of_setting
from sealbench.report.formats import MISSING
from sealbench.units import format_size

_LABEL_CHARACTERS = 72
_SIZE_COLUMN = re.compile(
    r".*_bytes|(sweep_)?(memory|bs|size|io_size|capacity|chunk|segment|memtable|lookaside|.*cache)"
)
_SELF_EXPLAINING = ("experiment", "comparison", "workload", "runtime", "run", "machine", PROFILE)


class Names:
    def __init__(self, labels: Mapping[str, str]) -> None:
        if not isinstance(labels, Mapping) or not all(
            isinstance(text, str) for pair in labels.items() for text in pair
        ):
            raise UsageError('labels is a dictionary of text, such as {"log-structured": "Ours"}')
        self._labels = dict(labels)

    def among_profiles(self, profiles: Iterable[str]) -> "Names":
        """Each is then called by the sections in which they differ. The notes have the rest."""
        sections = {profile: profile.split("+") for profile in profiles if profile}
        short = {
            profile: "+".join(s for s in own if not all(s in other for other in sections.values()))
            for profile, own in sections.items()
        }
        return Names({profile: name for profile, name in short.items() if name} | self._labels)

    def design(self, spec: str) -> str:
        """A label for a bare name serves its variants too, with their options beside it."""
        name, _, options = spec.partition(":")
        if spec not in self._labels and name in self._labels:
            return printable(f"{self._labels[name]} ({options})")
        return self.text(spec)

    def series(self, keys: Iterable[tuple[str, ...]]) -> dict[tuple[str, ...], str]:
        """A label of its own for each key: a spec, then whatever else tells it from the others."""
        found, seen = {}, Counter[str]()
        labels = {
            (spec, *rest): self.design(spec) + "".join(f" [{self.text(t)}]" for t in rest if t)
            for spec, *rest in keys
        }
        uses = Counter(labels.values())
        for key, label in labels.items():
            seen[label] += 1
            found[key] = label + f" #{seen[label]}" * (uses[label] > 1)
        return found

    def quantity(self, folded: Folded) -> str:
        return name_of(folded.quantity, folded.baseline and self.design(folded.baseline))

    def text(self, name: str) -> str:
        return printable(self._labels.get(name, name))

    def value(self, column: str, value: object) -> str:
        if pd.isna([value])[0]:
            return MISSING
        if column == "design":
            return self.design(str(value))
        if isinstance(value, Real) and not isinstance(value, bool):
            if is_size(column):
                return re.sub("(?=[A-Z]i?B|(?<=[0-9])B)", " ", format_size(float(value)), count=1)
            return f"{float(value):g}"
        return self.text(str(value))

    def setting(self, column: str, value: object) -> str:
        """A value that stands alone, as the title of a panel does."""
        shown = self.value(column, value)
        if column in _SELF_EXPLAINING or not (column.startswith("sweep_") or is_size(column)):
            return shown
        return f"{name_of_setting(column).lower()} {shown}"


def is_size(column: str) -> bool:
    return bool(_SIZE_COLUMN.fullmatch(column))


def axis_name(column: str) -> str:
    return "" if column in (*_SELF_EXPLAINING, "design") else name_of_setting(column)


def printable(text: str, limit: int = _LABEL_CHARACTERS) -> str:
    """One line of bounded length."""
    line = "".join(c if c.isprintable() else " " for c in text)
    return line if len(line) <= limit else f"{line[: limit // 2]}…{line[-(limit // 2) + 1 :]}"
