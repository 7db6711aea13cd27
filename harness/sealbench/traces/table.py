"""The base of every format with one request a line, in delimited fields."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from sealbench.streams.requests import Op
from sealbench.traces import text
from sealbench.traces.batch import Batch, RecordError, has_range, one_device
from sealbench.traces.column_names import meaning_of_one, role_of, units_of
from sealbench.traces.fields import Fields, as_mask, quoted
from sealbench.traces.format import Format
from sealbench.traces.options import UNIT_NS
from sealbench.traces.splitting import split_chunk

READ_OR_WRITE = {"r": Op.READ, "read": Op.READ, "w": Op.WRITE, "write": Op.WRITE}
# For signatures.
ZERO_OR_ONE = r"[01](?:\.0)?"
WHOLE = r"\d+(?:\.0+)?"
DECIMAL = r"[\d.]+(?:e[-+]\d+)?"
R_OR_W = r"(?:r|w|read|write)"


@dataclass(frozen=True)
class Layout:
    # Those named time, op, offset, size and device are read.
    columns: tuple[str, ...]
    ops: Mapping[str, int]
    ops_rule: str
    time_unit_ns: int = 1
    offset_unit_bytes: int = 1
    size_unit_bytes: int = 1
    fractional_time: bool = False


class TableFormat(Format):
    accepts: ClassVar[tuple[str, ...]] = ("time_unit",)
    # Matches a row's fields, in lower case and joined by commas.
    signature: ClassVar[str]
    # Published with spaces between the fields, so that tabs are blanks too.
    is_spaced: ClassVar[bool] = False
    also_reads: ClassVar[tuple[str, ...]] = ()
    layout: Layout

    def resemblance(self) -> float:
        return len(self.sample_requests) / max(len(self.body), 1)

    def batches(self) -> Iterator[Batch]:
        for line, fields in self.headings:
            self.check_heading(line, fields)
        skip = self.headings[-1][0] if self.headings else 0
        wanted, header = self.wanted_columns(), self.header[1]

        def parse(chunk: text.Chunk) -> Batch:
            fields = split_chunk(chunk, self._delimiter, wanted)
            if chunk.data.startswith(b"#") or (b"#" in chunk.data and b"\n#" in chunk.data):
                self.note("lines that start with # were skipped")
            return self.parse(self.without_repeats(fields, header))

        return text.parse_text(self.source, parse, skip)

    def parse(self, fields: Fields) -> Batch:
        layout, at = self.layout, self.layout.columns.index
        self.check_field_counts(fields)
        op = fields.choices(at("op"), layout.ops, layout.ops_rule)
        time_ns = None
        if "time" in layout.columns:
            time_ns = fields.times(at("time"), self.time_unit_ns, fractions=layout.fractional_time)
        ranged = has_range(op)
        offset = fields.sizes(at("offset"), "offset", layout.offset_unit_bytes, ranged)
        length = fields.sizes(at("size"), "size", layout.size_unit_bytes, ranged)
        return Batch(fields.line, op, offset, length, time_ns, *self.devices(fields))

    def devices(self, fields: Fields) -> tuple[NDArray[np.int32], list[str]]:
        if "device" not in self.layout.columns:
            return one_device(len(fields))
        return fields.numbers_as_names(self.layout.columns.index("device"), "device")

    def wanted_columns(self) -> list[int]:
        read = ("time", "op", "offset", "size", "device", *self.also_reads)
        return [at for at, role in enumerate(self.layout.columns) if role in read]

    def check_field_counts(self, fields: Fields) -> None:
        fields.refuse(fields.count != len(self.layout.columns), self.count_fault(fields))

    def count_fault(self, fields: Fields) -> Callable[[int], str]:
        columns = self.layout.columns
        return lambda row: (
            f"a request in the format {self.name} has {len(columns)} fields "
            f"({', '.join(columns)}), and this line has {fields.count[row]}"
        )

    def check_heading(self, line: int, fields: list[str]) -> None:
        """Refuses a header that contradicts the layout."""
        self.note_heading(line)
        layout = self.layout
        roles = list(map(role_of, fields))
        # A title has few such words. A row of units has none, but one field for each column.
        is_header = len(fields) >= len(layout.columns) and sum(map(bool, roles)) > 1
        if not is_header and (len(fields) != len(layout.columns) or any(roles)):
            return
        units = {
            "offset": layout.offset_unit_bytes,
            "size": layout.size_unit_bytes,
            "time": self.time_unit_ns,
        }
        for name, role, expected in zip(fields, roles, layout.columns, strict=False):
            one = meaning_of_one(name) if expected == "op" else None
            if role and role != expected and (role in layout.columns or expected in units):
                fault = f"the columns must be {', '.join(layout.columns)}, in that order"
            elif units_of(name, expected) - {units.get(expected)}:
                fault = f"the column {quoted(name)} has another unit"
            elif one is not None and layout.ops.get("1", one) != one:
                fault = f"{layout.ops_rule}, unlike in the column {quoted(name)}"
            else:
                continue
            raise RecordError(line, f"in the format {self.name} {fault}; use --columns instead")

    def without_repeats(self, fields: Fields, header: list[str]) -> Fields:
        """Files that were joined with cat have their header more than once."""
        if not header or max(fields.columns) >= len(header):
            return fields
        same = [as_mask(pc.equal(column, header[at])) for at, column in fields.columns.items()]
        if (repeats := np.all(same, axis=0)).any():
            self.note("repeats of the header were skipped")
        return fields[~repeats]

    @cached_property
    def time_unit_ns(self) -> int:
        unit = self.options.time_unit
        return UNIT_NS[unit] if unit else self.layout.time_unit_ns

    @cached_property
    def headings(self) -> list[tuple[int, list[str]]]:
        comments = text.opening_comments(self.source.head)
        found = [(line, text.split(comment, self._delimiter)) for line, comment in comments]
        return [(line, fields) for line, fields in found if fields] + self._plain_headings

    @cached_property
    def header(self) -> tuple[int, list[str]]:
        """The first heading that is as wide as the first request, or else the last."""
        width = len(self.body[0][1]) if self.body else 0
        fitting = [heading for heading in self.headings if len(heading[1]) == width]
        return (fitting or self.headings[-1:] or [(0, [])])[0]

    @cached_property
    def body(self) -> list[tuple[int, list[str]]]:
        """The sample after the headings."""
        return self._sample[len(self._plain_headings) :]

    @cached_property
    def _plain_headings(self) -> list[tuple[int, list[str]]]:
        found = []
        for line, fields in self._sample[: text.MAX_HEADINGS]:
            if self.fits(fields) or not text.is_heading(fields):
                break
            found.append((line, fields))
        return found

    @cached_property
    def sample_requests(self) -> list[list[str]]:
        return [fields for _, fields in self._sample if self.fits(fields)]

    def sample_times(self) -> list[str]:
        return [fields[self.layout.columns.index("time")] for fields in self.sample_requests]

    def fits(self, fields: list[str]) -> bool:
        """Whether a row looks like a request."""
        row = "\n".join(fields).replace(",", ".").replace("\n", ",").lower()
        return len(row) < text.MAX_LINE_CHARACTERS and bool(re.fullmatch(self.signature, row))

    @cached_property
    def _delimiter(self) -> str:
        mark = text.delimiter(self.source.head)
        return text.BLANKS if self.is_spaced and mark == "\t" else mark

    @cached_property
    def _sample(self) -> list[tuple[int, list[str]]]:
        return text.sample_rows(self.source.head, self._delimiter)
