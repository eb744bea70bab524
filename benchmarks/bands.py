"""How often the default 95% bands hold the true states, with the parameters estimated.

Run `python -m benchmarks.bands [subjects]`.
"""

import sys

import numpy as np

import compass_core as cc

from .subjects import subjects

# The model, its trials, and any true parameters that do not vary between subjects.
CASES: list[tuple[str, int, dict[str, float]]] = [
    ("learning", 60, {}),
    ("learning", 120, {}),
    ("learning", 500, {}),
    ("learning_choice_only", 120, {}),
    ("msit", 144, {}),
    ("censored_walk", 120, {}),
    ("mood", 120, {}),
    ("learning", 120, {"drift": 0.0005}),
    ("learning", 120, {"drift": 0.5}),
    ("msit", 144, {"baseline_drift": 1e-6, "conflict_drift": 1e-6}),
    ("msit", 144, {"baseline_drift": 0.01, "conflict_drift": 0.01}),
]


def cover(name: str, trials: int, count: int, seed: int, fixed: dict[str, float]) -> str:
    shares, held, flat = [], [], 0
    for table in subjects(name, count, trials, seed, **fixed):
        fit = cc.fit(name, table)
        labels = fit.state_labels
        truth = table[[f"true_{label}" for label in labels]].to_numpy()
        for hold, found in ((False, shares), (True, held)):
            band = fit.states(hold_parameters=hold)
            lower, upper = (
                band[[f"{s}_{end}" for s in labels]].to_numpy() for end in ("lower", "upper")
            )
            found.append(((lower - 1e-9 <= truth) & (truth <= upper + 1e-9)).mean(axis=0))
        noisy = [n for n, state in fit.model.spec.states.items() if state.noise != "0"]
        flat += (fit.states()[[f"{n}_sd" for n in noisy]] < 1e-9).any(axis=None)
    errors = np.std(shares, axis=0) / np.sqrt(count)
    each = zip(labels, np.mean(shares, axis=0), errors, np.mean(held, axis=0), strict=True)
    cells = "; ".join(f"{s} {own:.1%} ± {e:.1%} (held: {h:.0%})" for s, own, e, h in each)
    return f"{name}, {trials} trials {fixed or ''}: {cells}; {flat} without width"


if __name__ == "__main__":
    count, seed = (*map(int, sys.argv[1:]), 0)[:2] if sys.argv[1:] else (300, 0)
    for name, trials, fixed in CASES:
        print(cover(name, trials, count, seed, fixed), flush=True)
