"""Covariates as columns of numbers: each variable's coding, and products of them."""

from dataclasses import dataclass
from itertools import product as crossed
from typing import Literal

import numpy as np

from stanmix.arrays import Floats, Ints
from stanmix.parsing.labels import Label, label_text, listed, places_of
from stanmix.parsing.tables import Table

# A factor's coding: a column for every level, for all but the first, or for each of their
# orthonormal contrasts.
type Coding = Literal["number", "log", "every", "treatment", "contrasts"]


def helmert(size: int) -> Floats:
    """(size - 1, size) orthonormal rows that each sum to 0."""
    j = np.arange(1, size)[:, None]
    rows: Floats = (j * (np.arange(size) == j) - (np.arange(size) < j)) / np.sqrt(j * (j + 1))
    return rows


@dataclass(frozen=True)
class Variable:
    """A number is coded as (x - centre) / scale, after any logarithm."""

    column: str
    coding: Coding
    levels: tuple[Label, ...] = ()
    centre: float = 0.0
    scale: float = 1.0

    @property
    def title(self) -> str:
        return f"log({self.column})" if self.coding == "log" else self.column

    @property
    def names(self) -> list[str]:
        if not self.levels:
            return [self.title]
        shown = self.levels[self.coding != "every" :]
        return [f"{self.column}={label_text(level)}" for level in shown]

    def numbers(self, table: Table) -> Floats:
        values = table.columns[self.column].values
        if self.coding != "log":
            return values
        if (values <= 0).any():
            raise ValueError(
                f"log({self.column}) needs positive values, and `{self.column}` reaches "
                f"{np.nanmin(values):g}. Add a constant to it in a new column, or use it as it is."
            )
        logs: Floats = np.log(values)
        return logs

    def codes(self, table: Table) -> Ints:
        codes, labels = table.columns[self.column].as_factor()
        places = np.append(places_of(labels, self.levels), -1)[codes]
        if (unseen := (places < 0) & (codes >= 0)).any():
            raise ValueError(
                f"`{self.column}` has the level {labels[codes[unseen.argmax()]]!r}, which the fit "
                f"never saw, so its effect is unknown. Choose from: {listed(self.levels)}."
            )
        found: Ints = places
        return found

    def coded(self, table: Table) -> Floats:
        """(rows, columns), with NaN where it is missing."""
        if not self.levels:
            return (self.numbers(table)[:, None] - self.centre) / self.scale
        size = len(self.levels)
        rows = helmert(size).T if self.coding == "contrasts" else np.eye(size)
        rows = rows[:, 1:] if self.coding == "treatment" else rows
        values: Floats = np.vstack([rows, np.full(rows.shape[1], np.nan)])[self.codes(table)]
        return values


type Product = tuple[Variable, ...]


def product_names(product: Product) -> list[str]:
    return [":".join(names) for names in crossed(*(variable.names for variable in product))]


def product_title(product: Product) -> str:
    return ":".join(variable.title for variable in product)


def product_size(product: Product) -> int:
    return int(np.prod([len(variable.names) for variable in product], dtype=float))


def coded(products: tuple[Product, ...], table: Table) -> Floats:
    """(rows, columns) of each product in turn. The empty product is a column of ones."""
    blocks = []
    for product in products:
        block = np.ones((len(table), 1))
        for variable in product:
            block = (block[:, :, None] * variable.coded(table)[:, None, :]).reshape(len(table), -1)
        blocks.append(block)
    return np.hstack(blocks)
