"""A selection of result rows. A large report takes thousands, and pandas is slow to slice."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from sealbench.running.record import Row


class Rows(Mapping[str, list[Any]]):
    """By column."""

    def __init__(self, columns: dict[str, list[Any]], indices: Sequence[int]) -> None:
        self._columns, self._indices = columns, indices

    @classmethod
    def of(cls, table: pd.DataFrame) -> "Rows":
        return cls(
            {str(name): values.tolist() for name, values in table.items()}, range(len(table))
        )

    def __getitem__(self, name: str) -> list[Any]:
        column = self._columns[name]
        return [column[index] for index in self._indices]

    def __contains__(self, name: object) -> bool:
        return name in self._columns

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)

    @property
    def count(self) -> int:
        return len(self._indices)

    def row(self, position: int = 0) -> Row:
        """Without what was not observed."""
        index = self._indices[position]
        return {name: v for name, column in self._columns.items() if (v := column[index]) == v}

    def distinct(self, name: str) -> list[Any]:
        return [value for value in dict.fromkeys(self.get(name, ())) if value == value]

    def where(self, name: str, value: object) -> "Rows":
        column = self._columns[name]
        return Rows(self._columns, [index for index in self._indices if column[index] == value])

    def grouped(self, *keys: Sequence[Any]) -> list["Rows"]:
        """Each key has a value for each row. Groups come in the order of their first rows."""
        groups: dict[tuple[Any, ...], list[int]] = {}
        for index, *key in zip(self._indices, *keys, strict=True):
            groups.setdefault(tuple(v if v == v else None for v in key), []).append(index)
        return [Rows(self._columns, indices) for indices in groups.values()]
