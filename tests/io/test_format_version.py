"""Files that users have stored must stay readable. Never make the stored files again.

Each holds trials simulated from the model whose text is inside it, fitted by release 0.1.0.
"""

from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import compass_core as cc
from compass_core.model.model import with_copies

STORED = Path(__file__).parent / "stored" / "format_1.nc"


def test_format_1_is_read_as_it_was_written():
    plain, fit = xr.load_dataset(STORED), cc.load_fit(STORED)
    assert plain.attrs["format_version"] == 1
    assert list(fit.estimates.index) == [
        "drift",
        "rt_variance",
        "b0[left]",
        "b0[right]",
        "b1",
        "c0",
    ]
    assert fit.log_likelihood == pytest.approx(4.4177, abs=1e-4)
    np.testing.assert_array_equal(fit.estimates, plain["estimate"])
    np.testing.assert_array_equal(fit.intervals["upper"], plain["upper"])
    held = fit.states("filtered", hold_parameters=True)
    np.testing.assert_array_equal(held["learning"], plain["filtered_mean"][:, 0])
    whole = fit.to_xarray()
    assert all(whole[name].identical(plain[name]) for name in plain.data_vars)
    assert (fit.states()["learning_sd"] > 0).all()
    assert set(fit.table["side"]) == {"left", "right"}
    assert len(fit.plot().axes) == 3


def test_its_model_and_columns_still_mean_the_same():
    stored = cc.load_fit(STORED)
    again = cc.fit(stored.model.fix(stored.estimates.to_dict()), stored.table)
    assert again.log_likelihood == pytest.approx(stored.log_likelihood, abs=1e-4)
    np.testing.assert_allclose(again.states(), stored.states(hold_parameters=True), atol=1e-4)


def test_new_files_keep_every_variable_of_format_1():
    old = xr.load_dataset(STORED)
    stored = cc.load_fit(STORED)
    new = cc.fit(stored.model, stored.table).to_xarray()
    assert {name: new[name].dims for name in old.variables} == {
        name: old[name].dims for name in old.variables
    }
    assert old.attrs.keys() <= new.attrs.keys()


def test_a_newer_format_is_refused(tmp_path):
    xr.load_dataset(STORED).assign_attrs(format_version=99).to_netcdf(tmp_path / "new.nc")
    with pytest.raises(cc.DataError, match="newer"):
        cc.load_fit(tmp_path / "new.nc")


@pytest.mark.parametrize("kind", ["joint", "pooled"])
def test_a_group_file_of_format_1_opens_whole(kind, tmp_path):
    path = STORED.with_name(f"format_1_{kind}.nc")
    plain, fit = xr.load_dataset(path), cc.load_fit(path)
    np.testing.assert_array_equal(fit.estimates, plain["estimate"])
    np.testing.assert_allclose(np.sqrt(np.diag(fit.covariance)), plain["std_error"])
    assert len(fit.by_subject()) and np.isfinite(fit.states()).all(axis=None)
    assert cc.compare([fit])["log_likelihood"][0] == plain["log_likelihood"]
    fit.save(tmp_path / "again.nc")
    assert repr(cc.load_fit(tmp_path / "again.nc")) == repr(fit)


def test_a_pooled_file_of_format_1_keeps_its_numbers():
    path = STORED.with_name("format_1_pooled.nc")
    old, fit = xr.load_dataset(path), cc.load_fit(path)
    np.testing.assert_allclose(fit.effects["p"], [0.199907, 0.960093], rtol=1e-4)  # as 0.1.0 gave
    np.testing.assert_allclose(fit.population.tests()["p"], fit.effects["p"])
    np.testing.assert_allclose(fit.population.spread("group")["sd"][::2], old["population_sd"])
    assert fit.n_free == 6 and fit.subject_log_likelihoods.isna().all()
    new = cc.fit_pooled(with_copies(fit.model, None, ["level", "drift"]), fit.table).to_xarray()
    assert all(new[name].dims == old[name].dims for name in old.variables)
