"""How far one stray RT, and the allowance for strays, move the built-in models' estimates.

Run `python -m benchmarks.strays [subjects]`. Distances are in standard errors.
"""

import sys

import numpy as np

import compass_core as cc

from .subjects import subjects

TRIALS = 160


def distance(fit: cc.Fit, reference: cc.Fit) -> float:
    return ((fit.estimates - reference.estimates).abs() / reference.std_errors).max()


def report(name: str, count: int) -> str:
    plain = cc.load_model(name).update({"observations": {"rt": {"outliers": 0}}})
    rng, rows = np.random.default_rng(0), []
    for i, table in enumerate(subjects(name, 2 * count, TRIALS, seed=3)):
        if len(rows) == count or table["rt"].max() > 20 * table["rt"].median():
            continue
        row = (0, TRIALS - 1, 1, *rng.integers(TRIALS, size=3))[i % 6]
        clean = cc.fit(name, table)
        blank, slow, fast = (
            cc.fit(name, table.assign(rt=table["rt"].mask(table.index == row, rt)))
            for rt in (np.nan, 30, 0.005)
        )
        rows.append(
            [
                max(distance(slow, clean), distance(fast, clean)),
                max(distance(slow, blank), distance(fast, blank)),
                distance(clean, cc.fit(plain, table)),
            ]
        )
    titles = ("stray against clean", "against blank", "clean against no outliers")
    return "; ".join(
        f"{title}: median {np.nanmedian(own):.3f}, most {np.nanmax(own):.2f}, "
        f"{(own > limit).sum()} over {limit}"
        for title, own, limit in zip(titles, np.array(rows).T, (0.5, 0.5, 0.1), strict=True)
    )


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 12
    for name in sys.argv[2:] or cc.builtin_models():
        if "rt" in cc.load_model(name).observations:
            print(f"{name}: {report(name, count)}", flush=True)
