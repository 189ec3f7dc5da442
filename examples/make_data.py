"""Simulate the CSV files that the manual reads: python examples/make_data.py FOLDER"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd


def serosurvey(rng: np.random.Generator, n: int = 900) -> pd.DataFrame:
    """Each year, infection strikes 2, 4 or 7% of those who have escaped it, by village."""
    forces = pd.Series({"Hill": 0.02, "Lake": 0.04, "Port": 0.07})
    village = np.repeat(forces.index, n // 3)
    age = rng.integers(1, 51, n)
    infected = rng.random(n) < 1 - np.exp(-forces[village].to_numpy() * age)
    igg = np.exp(np.where(infected, 6 - rng.gamma(4, 0.3, n), rng.gamma(4, 0.27, n)))
    readings = [f"{value:.2f}" if value >= 1.5 else "<1.5" for value in igg]
    sex = rng.choice(["f", "m"], n)
    return pd.DataFrame({"village": village, "age": age, "sex": sex, "igg": readings})


def camera_traps(rng: np.random.Generator) -> pd.DataFrame:
    """Deer are active about 06:30 and 18:30, and leopards about 23:30."""
    peaks = np.append(rng.choice([6.5, 18.5], 300), np.full(150, 23.5))
    kappa = np.repeat([7, 1.5], [300, 150])
    hours = (peaks + rng.vonmises(0, kappa) * 12 / np.pi) % 24 + 24 * rng.integers(90, size=450)
    time = (pd.Timestamp("2024-03-01") + pd.to_timedelta(hours, unit="h")).floor("s")
    species = np.repeat(["deer", "leopard"], [300, 150])
    return pd.DataFrame({"time": time, "species": species}).sort_values("time")


def recall(rng: np.random.Generator, n: int = 720) -> pd.DataFrame:
    """At set sizes 1, 2 and 4: kappa is 16, 11 and 8, swaps 0, 8 and 20%, guesses 5, 10 and 20%."""
    level = np.arange(n) % 3
    size = np.array([1, 2, 4])[level]
    kappa, swap, guess = np.array([[16, 0, 0.05], [11, 0.08, 0.1], [8, 0.2, 0.2]])[level].T
    colours = np.where(np.arange(4) < size[:, None], rng.uniform(0, 360, (n, 4)), np.nan)
    chance = rng.random(n)
    recalled = np.where(chance < swap, rng.integers(1, np.maximum(size, 2)), 0)
    response = colours[np.arange(n), recalled] + np.degrees(rng.vonmises(0, kappa))
    response = np.where(chance > 1 - guess, rng.uniform(0, 360, n), response % 360)
    trials = pd.DataFrame(colours, columns=["target", "other_1", "other_2", "other_3"])
    design = pd.DataFrame({"id": np.arange(n) // 120 + 1, "size": size, "response": response})
    return design.join(trials).round(1)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path, help="where to write the files")
folder = parser.parse_args().folder
folder.mkdir(parents=True, exist_ok=True)
for study in (serosurvey, camera_traps, recall):
    study(np.random.default_rng(1)).to_csv(folder / f"{study.__name__}.csv", index=False)
