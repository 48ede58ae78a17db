"""Generated data whose rows depend on each other, and tables whose rows do not.

scripts/benchmark/split_check.py counts the check's verdicts over many seeds of these.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

REGRESSION = {"task": "regression", "label_column": "y"}


def saved(frame, name="rows.csv"):
    frame.to_csv(name, index=False)
    return {"dataset": name}


def daily_load(rng):
    """Four years of a season, a week and a level that wanders."""
    days = pd.date_range("2018-01-01", periods=1461)
    season = 3 * np.cos(2 * np.pi * days.day_of_year / 365) - 2 * (days.day_of_week > 4)
    y = season + rng.normal(0, 0.25, len(days)).cumsum() + rng.normal(0, 0.3, len(days))
    parts = {name: getattr(days, name) for name in ("year", "month", "day", "day_of_week")}
    return saved(pd.DataFrame({"date": days, **parts, "y": y})) | REGRESSION


def patients(rng, shuffled=False):
    """Each patient has inputs and a target of their own, which have nothing else in common."""
    who = np.repeat(np.arange(40), 20)
    X = rng.normal(size=(40, 8))[who] + rng.normal(0, 0.4, (len(who), 8))
    y = rng.normal(size=40)[who] + rng.normal(0, 0.4, len(who))
    frame = pd.DataFrame(X.round(4)).add_prefix("x").assign(patient=who + 101, y=y)
    return saved(frame.iloc[rng.permutation(len(who))] if shuffled else frame) | REGRESSION


def shuffled_visits(rng):
    return patients(rng, shuffled=True)


def windows(rng):
    """Overlapping windows of one smooth noise process, cut into four "classes"."""
    series = np.convolve(rng.normal(size=1300), np.hanning(12), "valid")
    X = np.lib.stride_tricks.sliding_window_view(series, 32)[:1200]
    return saved(pd.DataFrame(X.round(4)).add_prefix("x").assign(label=np.repeat([*"abcd"], 300)))


def poles(rng):
    """A folder of near copies for each random picture."""
    for label, pole in np.ndindex(2, 25):
        (folder := Path("poles", "ab"[label], f"pole{pole}")).mkdir(parents=True)
        pixels = rng.integers(20, 236, (16, 16, 3))
        for view in range(4):
            noisy = pixels + rng.integers(-20, 20, pixels.shape)
            Image.fromarray(noisy.astype(np.uint8)).save(folder / f"{view}.png")
    return {"dataset": "./poles", "features": "pixels"}


DEPENDENT = (daily_load, patients, shuffled_visits, windows, poles)


def independent(rng):
    """Of any size and noise, with whole numbers and words, and perhaps sorted by a column."""
    rows, inputs = int(rng.choice([60, 150, 400, 1500])), int(rng.choice([2, 5, 20]))
    X, age = rng.normal(size=(rows, inputs)), rng.integers(18, 80, rows)
    town = rng.integers(30, size=rows)
    y = np.sin(X @ rng.normal(size=inputs)) + X[:, 0] + age / 20 + rng.normal(size=30)[town] / 2
    y += rng.normal(0, rng.choice([0.01, 0.3, 1]), rows)
    frame = pd.DataFrame(X.round(3)).add_prefix("x").assign(age=age, town=[f"t{k}" for k in town])
    keys = {"categories": "auto"} | (REGRESSION if rng.random() < 0.5 else {"label_column": "y"})
    frame["y"] = y if "task" in keys else pd.qcut(y, rng.integers(2, 5), labels=False)
    by = [[], ["y"], ["x0"], ["age"], ["town"], ["y", "x0"]][rng.integers(6)]
    return saved(frame.sort_values(by, ascending=bool(rng.integers(2))) if by else frame) | keys
