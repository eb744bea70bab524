"""The toolbox's functions: script A.1, and one trial of filtering."""

import timeit

import numpy as np

from compass_core import toolbox as tb

TRIALS = 39  # as in the paper's data


def run() -> list[tuple[str, float, str | None, float | None, str | None]]:
    """Rows of (work, our seconds, peer, its seconds, target)."""
    rng, In = np.random.default_rng(0), np.ones((TRIALS, 2))
    x = np.linspace(0, 5, TRIALS)
    Yn, Yb = rng.normal(0.045 * x - 1.74, 0.22), rng.random(TRIALS) < 1 / (1 + np.exp(1.8 - x))
    Param = tb.compass_create_state_space(1, 1, 2, 2, 1, 1, 1, 1, 0)
    Param = tb.compass_set_learning_param(Param, 250, 0, 1, 0, 1, 1, 1, 1, 1, 0)

    def fit() -> tuple:
        return tb.compass_em([1, 1], np.zeros(TRIALS), In, In, Yn, Yb, Param, np.ones(TRIALS))

    fitted = fit()[2]

    def step() -> tuple:
        return tb.compass_filtering([1, 1], 0, In[0], In[0], Yn[0], Yb[0], fitted, 1, 0, 1)

    step()
    fitting = min(timeit.repeat(fit, number=1, repeat=7))
    filtering = min(timeit.repeat(step, number=200, repeat=7)) / 200
    peer = "COMPASS under Octave (on the paper's data; not rerun here)"
    return [
        ("Script A.1, 250 iterations", fitting, peer, 36.0, "under 0.1 s"),
        ("compass_filtering, one trial", filtering, None, None, None),
    ]


if __name__ == "__main__":
    print(*run(), sep="\n")
