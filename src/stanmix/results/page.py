"""What is shown of a result, as plain text or as HTML for a notebook."""

import textwrap
from dataclasses import dataclass
from html import escape
from itertools import groupby

import pandas as pd

WIDTH = 100
# Jupyter would otherwise set whatever lies between two dollar signs as mathematics.
_NO_MATHS = "tex2jax_ignore mathjax_ignore"
_TEXT = "white-space: pre-wrap; margin: 0.6em 0"
_ALERT = "border-left: 4px solid #d55e00; padding-left: 0.6em; margin: 0.6em 0"


@dataclass(frozen=True)
class Alert:
    """A problem or a caution."""

    text: str


@dataclass(frozen=True, eq=False)
class Table:
    frame: pd.DataFrame
    most_rows: int | None = None


# Text is one or more lines, and an empty one parts paragraphs.
type Block = str | Alert | Table


def as_text(blocks: list[Block]) -> str:
    return "\n".join(map(_text, blocks))


def _text(block: Block) -> str:
    if isinstance(block, Alert):
        return textwrap.fill(block.text, WIDTH, subsequent_indent="  ")
    return block if isinstance(block, str) else block.frame.to_string(max_rows=block.most_rows)


def as_html(blocks: list[Block]) -> str:
    """All text is escaped, since labels and column names are the user's."""
    parts = []
    for is_text, run in groupby(blocks, lambda block: isinstance(block, str)):
        if is_text:
            paragraphs = as_text(list(run)).strip("\n").split("\n\n")
            parts += [f'<p style="{_TEXT}">{escape(text)}</p>' for text in paragraphs if text]
        else:
            parts += [_html(block) for block in run if not isinstance(block, str)]
    return f'<div class="{_NO_MATHS}">{"".join(parts)}</div>'


def _html(block: Alert | Table) -> str:
    if isinstance(block, Alert):
        return f'<p style="{_ALERT}">{escape(block.text)}</p>'
    return str(block.frame.to_html(max_rows=block.most_rows, escape=True, border=0))
