"""Wide initial laws, against the path's precision matrix, which they leave well conditioned."""

import numpy as np
import pandas as pd
import pytest

import compass_core as cc

N, NOISE, VARIANCE = 30, np.array([1e-3, 1e-4]), 1e-3


def trend(wide, noise=NOISE, variance=VARIANCE, **more):
    initial = {"mean": 0, "variance": wide}
    steps = {"level": "level + slope", "slope": "slope"}
    return {
        "states": {
            name: {"next": steps[name], "noise": str(own), "initial": initial, **more}
            for name, own in zip(steps, noise, strict=True)
        },
        "observations": {"y": {"family": "normal", "predictor": "level", "variance": variance}},
    }


def by_precision(y, wide, a=((1, 1), (0, 1)), noise=NOISE):
    """The log-likelihood, and the path's mean and covariance."""
    n, size, seen = len(a), len(y), ~np.isnan(y)
    steps = np.kron(np.eye(size - 1, size, 1), np.eye(n)) - np.kron(np.eye(size - 1, size), a)
    reads = np.kron(np.eye(size), np.eye(1, n))[seen]
    prior = steps.T @ (steps / np.tile(noise, size - 1)[:, None])
    prior += np.diag(np.arange(n * size) < n) / wide
    precision = prior + reads.T @ reads / VARIANCE
    cov = np.linalg.inv(precision)
    mean = cov @ reads.T @ y[seen] / VARIANCE
    misfit = ((y[seen] - reads @ mean) ** 2).sum() / VARIANCE + mean @ prior @ mean
    volume = n * np.log(wide) + (size - 1) * np.log(noise).sum() + np.linalg.slogdet(precision)[1]
    value = -(misfit + volume + seen.sum() * np.log(2 * np.pi * VARIANCE)) / 2
    return value, mean.reshape(-1, n), cov.reshape(size, n, size, n)


def series(seed, missing=()):
    y = np.random.default_rng(seed).normal(0.1, 0.05, N).cumsum()
    y[list(missing)] = np.nan
    return y


@pytest.mark.parametrize("missing", [(), (0, 1, 3)])
@pytest.mark.parametrize("wide", [1e2, 1e6, 1e9, 1e12])
def test_a_trend_is_smoothed_and_filtered_exactly(wide, missing):
    y, k = series(0, missing), np.arange(N)
    fit, (value, mean, cov) = cc.fit(trend(wide), pd.DataFrame({"y": y})), by_precision(y, wide)
    assert fit.log_likelihood == pytest.approx(value, abs=1e-6)
    np.testing.assert_allclose(fit.data["smoothed_mean"], mean, atol=1e-6)
    np.testing.assert_allclose(fit.data["smoothed_cov"], cov[k, :, k], rtol=1e-4, atol=1e-9)
    np.testing.assert_allclose(fit.data["lag_one_cov"][1:], cov[k[1:], :, k[:-1]], atol=1e-8)
    np.testing.assert_allclose(
        fit.data["filtered_cov"][5], by_precision(y[:6], wide)[2][5, :, 5], 1e-6
    )


def test_one_state_whose_first_trials_are_missing():
    model, y = trend(1e12), series(1, (0, 1))
    model["states"] = {"level": model["states"]["level"] | {"next": "level"}}
    fit, (value, _, cov) = (
        cc.fit(model, pd.DataFrame({"y": y})),
        by_precision(y, 1e12, [[1]], NOISE[:1]),
    )
    assert fit.log_likelihood == pytest.approx(value, abs=1e-6)
    np.testing.assert_allclose(fit.states()["level_sd"] ** 2, cov[:, 0, :, 0].diagonal(), 1e-6)


def test_each_restart_is_wide_again():
    table = pd.DataFrame({"y": np.r_[series(2), series(3)], "block": np.repeat([1, 2], N)})
    sd = cc.fit(trend(1e12, restart="block"), table).states()["slope_sd"]
    exact = by_precision(series(2), 1e12)[2][:, 1, :, 1].diagonal() ** 0.5
    np.testing.assert_allclose(sd, np.tile(exact, 2), 1e-5)


def test_estimates_do_not_depend_on_how_wide():
    table = cc.simulate(trend(1), trials=150, seed=0)
    free = {"parameters": {"p": {}, "q": {}, "v": {}}}
    fits = [cc.fit(trend(wide, ["p", "q"], "v") | free, table) for wide in (1e3, 1e12)]
    assert fits[1].converged
    np.testing.assert_allclose(fits[1].estimates, fits[0].estimates, rtol=1e-3)
