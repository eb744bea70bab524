"""Each family, censored and not, against integration on a grid."""

import numpy as np
import pytest

import compass_core as cc
from tests.oracles import log_density, on_grid

FAMILIES = {
    "normal": {"variance": 0.2},
    "lognormal": {"variance": 0.2},
    "gamma": {"shape": 5.0, "shift": 0.1},
    "bernoulli": {},
    "poisson": {},
}
CASES = [([family], censor) for family in list(FAMILIES)[:3] for censor in (None, "above", "below")]
CASES += [(["poisson"], None)]
CASES += [(["bernoulli"], None), (["gamma", "bernoulli"], "above"), (list(FAMILIES), None)]


@pytest.mark.parametrize(("families", "censor"), CASES)
def test_posterior_and_likelihood(families, censor):
    observations = {
        family: {"family": family, "predictor": "0.3 + 0.8 * x", **FAMILIES[family]}
        for family in families
    }
    state = {"next": "0.9 * x", "noise": 0.1, "initial": {"mean": 0, "variance": 0.5}}
    model = {"states": {"x": state}, "observations": observations}
    table = cc.simulate(model, trials=50, seed=1)
    limit = table[families[0]].quantile(0.7 if censor == "above" else 0.3)
    table.loc[[3, 4, 20], families[0]] = np.nan
    if censor:
        observations[families[0]]["censor"] = {censor: limit, "blank": "missing"}

    grid = np.linspace(-5, 5, 601)
    logs = np.zeros((len(table), len(grid)))
    for family in families:
        settings = FAMILIES[family]
        dispersion, shift = (
            settings.get("variance", settings.get("shape")),
            settings.get("shift", 0),
        )
        for k, y in table[family].dropna().items():
            side = {"above": int(y >= limit), "below": -int(y <= limit), None: 0}[censor]
            side *= family == families[0]
            logs[k] += log_density(
                family, limit if side else y, 0.3 + 0.8 * grid, dispersion, side, shift
            )
    log_likelihood, filtered, smoothed = on_grid(grid, np.exp(logs), 0.9, 0.1, 0.5)

    fit = cc.fit(model, table)
    exact = censor is None and families[0].endswith("normal") and len(families) == 1
    assert fit.log_likelihood == pytest.approx(log_likelihood, abs=1e-8 if exact else 0.05)
    # The filter cannot revisit its sites as the smoother does, so it is the rougher of the two.
    for kind, (mean, sd), error in (("filtered", filtered, 0.1), ("smoothed", smoothed, 0.03)):
        states = fit.states(kind)
        assert np.abs((states["x"] - mean) / sd).max() < (1e-8 if exact else error)
        assert np.abs(states["x_sd"] / sd - 1).max() < (1e-8 if exact else 0.1)
