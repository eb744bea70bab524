"""How often the default search is within 0.1 of the best of 50 starts from another seed.

Run `python -m benchmarks.maxima [model ...]`. Set COMPASS_DATA to add the subjects of Gold et al.
"""

import os
import sys
import time
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

import compass_core as cc
from compass_core.io.published import gold

from .subjects import subjects


def shortfalls(name: str, tables: Iterable[pd.DataFrame]) -> str:
    rows = []
    for table in tables:
        began = time.process_time()
        heights = cc.fit(name, table).start_log_likelihoods
        seconds = time.process_time() - began
        best = cc.fit(name, table, starts=50, seed=1).start_log_likelihoods.max()
        rows.append((best - heights.max(), best - heights[0], len(heights), seconds))
    short, first, starts, seconds = np.array(rows).T
    return (
        f"{(short > 0.1).sum()} of {len(short)} short (by up to {max(short.max(), 0):.2f}; "
        f"one start: {(first > 0.1).sum()}), {starts.mean():.0f} starts, "
        f"{1000 * np.median(seconds):.0f} ms"
    )


if __name__ == "__main__":
    folder = os.environ.get("COMPASS_DATA")
    people = [rows for _, rows in gold(Path(folder)).groupby("subject")] if folder else []
    for name in sys.argv[1:] or cc.builtin_models():
        print(f"{name}, simulated: {shortfalls(name, subjects(name, 100, seed=2))}", flush=True)
        if people and set(cc.load_model(name).columns) <= set(people[0]):
            print(f"{name}, Gold: {shortfalls(name, people)}", flush=True)
