"""Two normals whose weights vary by factors with many levels."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

ROWS_PER_LEVEL, SD_LEVELS = 10, 0.8


@dataclass(frozen=True)
class Levels:
    levels: int
    crossed: bool = False

    def __str__(self) -> str:
        factors = "two crossed factors of {:,} levels" if self.crossed else "{:,} groups"
        return f"{factors.format(self.levels)}, n={self.n:,}"

    @property
    def n(self) -> int:
        return ROWS_PER_LEVEL * self.levels * (1 + self.crossed)

    @property
    def options(self) -> dict[str, str]:
        return {"formula": "p ~ (1 | a) + (1 | b)"} if self.crossed else {"groups": "a"}

    def data(self) -> pd.DataFrame:
        rng = np.random.default_rng(self.levels)
        a, b = (rng.permutation(self.n) % self.levels for _ in range(2))
        effects = rng.normal(0, SD_LEVELS, (2, self.levels))
        upper = rng.logistic(size=self.n) < effects[0, a] + self.crossed * effects[1, b] - 0.4
        return pd.DataFrame({"a": a, "b": b, "y": rng.normal(4 * upper, 0.5 + upper / 2)})
