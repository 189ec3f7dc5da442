"""What is shown of a result, as plain text or as HTML for a notebook."""

import re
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
_ANSWER = f"{_TEXT}; border-left: 4px solid #0072b2; padding-left: 0.6em; font-weight: bold"
# Set on each cell, since not every viewer has Jupyter's style sheet or keeps a <style> element.
_CELL = "padding: 0.2em 0.7em; text-align: right"
# An argument or a call. Other backticks are the user's, as round a column's name in a formula.
_CODE = re.compile(r"`(\w+(?:=[^`\s]+|\(\))?)`")


@dataclass(frozen=True)
class Alert:
    """A problem or a caution."""

    text: str


@dataclass(frozen=True)
class Answer:
    """What the reader came for."""

    text: str
    stressed: bool = False


@dataclass(frozen=True, eq=False)
class Table:
    frame: pd.DataFrame
    most_rows: int | None = None


# Text is one or more lines, and an empty one parts paragraphs.
type Block = str | Alert | Answer | Table


def answer_first(blocks: list[Block]) -> list[Block]:
    """With any answers stressed, just below the headline, and then the alerts."""
    if not any(isinstance(block, Answer) for block in blocks):
        return blocks
    rank: dict[type, int] = {Answer: 0, Alert: 1}
    rest = sorted(blocks[1:], key=lambda block: rank.get(type(block), 2))
    return [blocks[0], *(Answer(x.text, True) if isinstance(x, Answer) else x for x in rest)]


def as_text(blocks: list[Block]) -> str:
    return "\n".join(map(_text, blocks))


def _text(block: Block) -> str:
    if isinstance(block, Alert):
        return textwrap.fill(block.text, WIDTH, subsequent_indent="  ")
    if isinstance(block, Answer):
        return f"{block.text}\n"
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


def _html(block: Alert | Answer | Table) -> str:
    if isinstance(block, Alert):
        text = _CODE.sub(r"<code>\1</code>", escape(block.text))
        return f'<p style="{_ALERT}">{text}</p>'
    if isinstance(block, Answer):
        return f'<p style="{_ANSWER if block.stressed else _TEXT}">{escape(block.text)}</p>'
    table = block.frame.to_html(max_rows=block.most_rows, escape=True, border=0)
    return re.sub(r"<(t[dh])\b", rf'<\1 style="{_CELL}"', table)
