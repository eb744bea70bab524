"""Simulated subjects for every built-in model, whose parameters vary as a cohort's do."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

import compass_core as cc
from compass_core.inference.groups.draws import draw_subject

# Each parameter's median, and its SD between subjects on the link scale.
_RATES = ("critic_rate", "actor_rate", "q_rate")
TYPICAL = {
    **{f"{rate}{pair}": (0.2, 0.8) for rate in _RATES for pair in ("", 1, 2, 3, 4)},
    **dict.fromkeys(("drift", "drift1", "drift2", "drift3", "shared_drift"), (0.05, 0.7)),
    **dict.fromkeys(("baseline_drift", "conflict_drift"), (0.0003, 0.7)),
    **dict.fromkeys(("baseline_effect", "conflict_effect"), (0, 0.004)),
    **dict.fromkeys(("variance", "reward_variance", "rating_variance"), (0.5, 0.4)),
    **dict.fromkeys(("first_baseline", "b0", "d0"), (-0.4, 0.15)),
    **dict.fromkeys(("first_conflict", "first_cost", "d1"), (0.25, 0.1)),
    **dict.fromkeys(("rate", "mood_rate", "rate_ratio"), (0.3, 0.7)),
    **dict.fromkeys(("mood_weight", "reward_weight"), (2, 0.7)),
    "rt_variance": (0.05, 0.3),
    "b1": (-0.15, 0.05),
    "b2": (-0.1, 0.1),
    "c0": (0.3, 0.4),
    "mixing": (0.5, 1),
    "a1": (0.8, 0.05),
    "a2": (0.05, 0.02),
    "reward_effect": (0.1, 0.05),
    "persistence": (0.9, 0.4),
    "shape": (6, 0.3),
    "shift": (0.2, 0.2),
    "first_value": (0.5, 0.3),
    "momentum_drift": (0.001, 0.7),
    "return_weight": (0.5, 0.3),
    "d2": (0.03, 0.01),
}
_DRIFTS = {"msit_switch": 0.0005, "learning_unlinked": 0.001, "hybrid_matrix": 0.01}


def subjects(
    name: str, count: int, trials: int = 160, seed: int = 0, **fixed: float
) -> Iterator[pd.DataFrame]:
    """Tables with their true states. `fixed` gives parameters that do not vary."""
    model, rng = cc.load_model(name), np.random.default_rng(seed)
    free = [own for own, given in model.spec.parameters.items() if given.value is None]
    medians, sd = ({own: TYPICAL[own][i] for own in free} for i in (0, 1))
    medians |= {"drift": _DRIFTS[name]} if name in _DRIFTS else {}
    for _ in range(count):
        truth = draw_subject(model, medians, sd, rng) | fixed
        yield cc.simulate(model, parameters=truth, trials=trials, seed=rng)
