"""A fit is a view of one dataset, whether fresh or loaded."""

import dataclasses
import pickle

import pandas as pd
import pytest
import xarray as xr

import compass_core as cc
from tests.examples import LEARNING, learner


def cohort():
    return cc.simulate("learning", parameters=LEARNING, subjects=5, trials=40, seed=1)


FITS = {
    "single": lambda: cc.fit("learning", learner(0, 60)),
    "joint": lambda: cc.fit(
        cc.load_model("learning").update({"parameters": {"b0": {"by": "subject"}}}), cohort()
    ),
    "pooled": lambda: cc.fit_pooled("learning", cohort(), common=["b1", "drift"]),
}


@pytest.mark.parametrize("kind", FITS)
def test_a_loaded_fit_is_the_fresh_one(kind, tmp_path):
    fit = FITS[kind]()
    fit.save(tmp_path / "fit.nc")
    for other in (cc.load_fit(tmp_path / "fit.nc"), pickle.loads(pickle.dumps(fit))):
        assert type(other) is type(fit) and repr(other) == repr(fit)
        xr.testing.assert_identical(other.to_xarray(), fit.to_xarray())
        pd.testing.assert_frame_equal(other.covariance, fit.covariance)


def test_nothing_that_a_fit_hands_out_can_change_it():
    fit = FITS["single"]()
    before = fit.to_xarray()
    with pytest.raises(dataclasses.FrozenInstanceError):
        fit.flags = []
    with pytest.raises(ValueError, match="read-only"):
        fit.data["smoothed_mean"][0] = 0
    estimates, table, dataset = fit.estimates, fit.table, fit.to_xarray()
    estimates[:], table["rt"], fit.theta[:], dataset["estimate"][:] = 0.0, 0.0, 0, 0
    fit.flags.append("mine")
    xr.testing.assert_identical(fit.to_xarray(), before)
    assert (fit.table["rt"] > 0).all()


def test_costly_parts_wait_until_they_are_read(monkeypatch):
    monkeypatch.setattr("compass_core.inference.intervals.default_intervals", None)
    monkeypatch.setattr("compass_core.engine.engine.Engine.posterior", None)
    fit = FITS["single"]()
    assert fit.converged and fit.std_errors.notna().any()
    with pytest.raises(TypeError):
        fit.states()
