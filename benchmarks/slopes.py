"""Two normals whose weight and upper mean depend on continuous covariates."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

COVARIATES = ["a", "b", "c"]
TRUTH = {
    "mu": np.array([0.0, 3.5]),
    "sd": np.array([0.7, 1.0]),
    "logit": np.array(-0.5),
    "on_logit": np.array([0.8, -0.4, 0.2]),
    "on_mean": np.array(0.3),
}
SD_PLATES = 0.4


@dataclass(frozen=True)
class Slopes:
    n: int
    plates: int = 0

    def __str__(self) -> str:
        plates = f", {self.plates} plate shifts" * bool(self.plates)
        return f"slopes on a weight and a mean{plates}, n={self.n:,}"

    @property
    def formula(self) -> list[str]:
        return ["p ~ a + b + c", "mu_1 ~ a"] + ["shift ~ (1 | plate)"] * bool(self.plates)

    def shifts(self) -> np.ndarray:
        return np.random.default_rng(0).normal(0, SD_PLATES, self.plates)

    def data(self) -> pd.DataFrame:
        rng = np.random.default_rng(self.n)
        table = pd.DataFrame(rng.normal(size=(self.n, 3)), columns=COVARIATES)
        logits = TRUTH["logit"] + table.to_numpy() @ TRUTH["on_logit"]
        upper = (rng.logistic(size=self.n) < logits).astype(int)
        means = TRUTH["mu"][upper] + upper * TRUTH["on_mean"] * table["a"]
        table["y"] = rng.normal(means, TRUTH["sd"][upper])
        if self.plates:
            table["plate"] = np.arange(self.n) % self.plates
            table["y"] += self.shifts()[table["plate"]]
        return table
