"""What every terminal view shares."""

import re

from rich import box
from rich.table import Table
from rich.text import Text

_CONTROLS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def inert(text: str, style: str = "") -> Text:
    """A name in it is neither markup nor an escape sequence."""
    return Text(_CONTROLS.sub("\N{REPLACEMENT CHARACTER}", text), style)


def plain_table(first_heading: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    table.add_column(first_heading, overflow="fold")
    return table
