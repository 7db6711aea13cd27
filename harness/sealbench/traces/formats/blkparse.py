"""blkparse's default text: major,minor cpu sequence seconds pid action RWBS sector + count."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow.compute as pc

from sealbench.streams.requests import Op
from sealbench.traces import text
from sealbench.traces.batch import OTHER, SECTOR_BYTES, Batch
from sealbench.traces.block_events import BlockEventFormat, with_flushes
from sealbench.traces.fields import Fields, as_mask, quoted
from sealbench.traces.options import UNIT_NS

_START = r"^\s*\d+,\d+\s+\d+\s+\d+\s+\d+\.\d+\s+\d+\s+"
_EVENT = _START + r"[A-Z]{1,2}\s"
_REQUEST = _START + r"[QDCR]\s"
# Without `+ count` it is a flush or a SCSI command. Parentheses hold a command or a latency.
_PARTS = (
    r"(?i)^\s*(?P<device>\S+)\s+\d+\s+\d+\s+(?P<time>\S+)\s+\d+\s+(?P<event>.)\s+"
    r"(?P<rwbs>[FRWDNBASME]+)\s+(?:(?P<sector>\d+)\s+(?:\+\s+(?P<count>\d+)\s+)?)?"
    r"(?:\([^)]*\)\s*)*\[.*\]\s*$"
)
_SUMMARY = (
    r"^\s*($|#|(CPU\d+|Total|Events|Throughput) ?\(.*\):|Skips:|Input file |IO unplugs:"
    r"|(PC )?(Reads?|Writes?)\s[\w. ]+:|Trace started at )"
)
_OPS = {"r": Op.READ, "w": Op.WRITE, "d": Op.TRIM}


class Blkparse(BlockEventFormat):
    name = "blkparse"

    def resemblance(self) -> float:
        lines = [line for _, line in self._sample()[len(self._headings()) :]]
        return sum(bool(re.match(_EVENT, line, re.I)) for line in lines) / max(len(lines), 1)

    def batches(self) -> Iterator[Batch]:
        headings = self._headings()
        for line in headings:
            self.note_heading(line)
        return text.parse_text(self.source, _parse, max(headings, default=0))

    def _sample(self) -> list[tuple[int, str]]:
        lines = text.sample_lines(self.source.head)
        return [(number, line) for number, line in lines if not re.match(_SUMMARY, line, re.I)]

    def _headings(self) -> list[int]:
        found = []
        for number, line in self._sample()[: text.MAX_HEADINGS]:
            if not text.is_heading(line.split()):
                break
            found.append(number)
        return found


def _parse(chunk: text.Chunk) -> Batch:
    number = chunk.first_line + np.arange(chunk.line_count)
    lines = Fields(number, np.ones_like(number), {0: chunk.lines()})
    is_request = lines.matches(0, _REQUEST)
    rest, lines = lines[~is_request], lines[is_request]
    rest.refuse(
        ~rest.matches(0, f"{_EVENT}|{_SUMMARY}"),
        lambda row: f"not an event or a summary line of blkparse: {quoted(rest.text(0, row))}",
    )
    # Every event's line starts so. A second start means that a line break was lost.
    for part in (rest, lines):
        joined = part.matches(0, r"\]\s*\d+,\d+\s+\d+\s+\d+\s+\d+\.\d+")
        part.refuse(joined, lambda _: "two events have run together")
    parts = pc.extract_regex(lines.columns[0], _PARTS)
    lines.refuse(
        as_mask(parts.is_null()),
        lambda row: (
            "an event must end in `RWBS sector + count [process]`, unlike "
            + quoted(" ".join(lines.text(0, row).split()))
        ),
    )
    columns = {field.name: parts.field(field.name) for field in parts.type}
    for key in ("sector", "count"):
        columns[key] = pc.utf8_lpad(columns[key], 1, "0")
    fields = Fields(lines.line, lines.count, columns)

    # RWBS is an optional F for a flush, the operation, and then an optional F for FUA.
    index, flags = fields.distinct("rwbs")
    flags = [word.lower() for word in flags]
    rests = [word.removeprefix("f") for word in flags]
    length = fields.sizes("count", "sector count", SECTOR_BYTES)
    # Without a count, the sector can be any leftover.
    offset = fields.sizes("sector", "sector", SECTOR_BYTES, where=length > 0)
    batch = Batch(
        fields.line,
        np.array([_OPS.get(word[:1], OTHER) for word in rests], np.uint8)[index],
        offset,
        length,
        fields.times("time", UNIT_NS["s"], fractions=True),
        *fields.distinct("device"),
        fields.choices("event", {letter.lower(): ord(letter) for letter in "QDCR"}, "an event"),
    )
    flush_before = np.array([word.startswith("f") for word in flags], bool)[index]
    flush_after = np.array(["f" in word[1:] for word in rests], bool)[index]
    return with_flushes(batch, flush_before, flush_after)


FORMAT = Blkparse
