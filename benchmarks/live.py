"""One trial through the live filter, against filterpy's predict and update."""

import numpy as np
from filterpy.kalman import KalmanFilter

import compass_core as cc

from .fits import LEARNING
from .smoothing import as_model, system
from .timing import seconds

TRIALS = 2000


def per_trial(step, trials):
    return seconds(lambda: [step(trial) for trial in trials]) / len(trials)


def compare(n):
    transition, loading = system(n)
    model = as_model(transition, loading)
    table = cc.simulate(model, trials=TRIALS, seed=0)[["y"]]
    live, peer = cc.LiveFilter(cc.fit(model, table)), KalmanFilter(dim_x=n, dim_z=1)
    peer.F, peer.H, peer.Q, peer.R = transition, loading[None], 0.1 * np.eye(n), np.array([[0.5]])

    def filterpy(y):
        peer.predict()
        peer.update(y)

    own, theirs = (
        per_trial(live.step, table.to_dict("records")),
        per_trial(filterpy, table["y"].tolist()),
    )
    np.testing.assert_allclose(live.state.mean, peer.x[:, 0], atol=1e-9)
    return f"Live step, {n} state{'s' * (n > 1)}", own, "filterpy", theirs, "3×"


def run():
    yield compare(1)
    yield compare(3)
    table = cc.simulate("learning", parameters=LEARNING, trials=200, seed=0)[["rt", "correct"]]
    live = cc.LiveFilter(cc.fit("learning", table))
    yield (
        "Live step, RT with choice",
        per_trial(live.step, table.to_dict("records")),
        None,
        None,
        None,
    )
