"""Against the MATLAB toolbox's own output."""

import json
import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.io import loadmat

from compass_core import toolbox as tb

E_STEPS = [
    "bernoulli", "gamma", "gamma_bernoulli", "gamma_bernoulli_censored", "normal", "normal_2d",
    "normal_bernoulli_censored", "normal_bernoulli_missing", "normal_censored",
]  # fmt: skip


def load(shared, name, key="params", c_update=()):
    """A reference file, and `compass_em`'s arguments for it."""
    case = json.loads((shared / "reference" / f"{name}.json").read_text())
    given, data = case[key], case["data"]
    rt, choice = given.get("rt_raw", {}), given.get("choice_raw", {})
    Param = tb.compass_create_state_space(
        len(given["A"]), len(given["B"][0]),
        len(rt.get("coef_input", [])), len(choice.get("coef_input", [])),
        (rt or choice)["state_map"], np.add(rt.get("state_link_columns", []), 1), c_update,
        np.add(choice.get("state_link_columns", []), 1), [],
    )  # fmt: skip
    Param.Ak, Param.Bk, Param.Wk, Param.X0, Param.W0 = map(given.get, ("A", "B", "W", "x0", "W0"))
    if rt:
        Param.Ck, Param.Dk = rt["coef_state"], rt["coef_input"]
        Param.Vk, Param.S = given["V"], given["shift"] or 0
    if choice:
        Param.Ek, Param.Fk = choice["coef_state"], choice["coef_input"]
    Param = tb.compass_set_censor_threshold_proc_mode(Param, data.get("censor_threshold"), 2, 1)
    DISTR = [[None, "normal", "gamma"].index(case["rt_family"]), case["has_choice"]]
    arrays = [data.get(key, []) for key in ("u", "rt_inputs", "choice_inputs", "rt", "choice")]
    return case, DISTR, arrays, Param, data["status"]


@pytest.mark.parametrize("name", E_STEPS)
def test_the_one_step_filter_and_smoother(shared, name):
    case, DISTR, arrays, Param, valid = load(shared, f"estep_{name}")
    Param = tb.compass_set_learning_param(Param, 1, 0, 0, 0, 0, 0, 0, 0, 2, 0)
    out, wanted = tb.compass_em(DISTR, *arrays, Param, valid), case["one_step"]
    assert_allclose(out.XSmt, wanted["smoothed_mean"], atol=1e-8, rtol=0)
    assert_allclose(out.SSmt, wanted["smoothed_cov"], atol=1e-8, rtol=0)
    assert_allclose(out.XPos, wanted["filtered_mean"], atol=1e-8, rtol=0)
    assert_allclose(out.SPos, wanted["filtered_cov"], atol=1e-8, rtol=0)
    if "exact" in case:
        assert out.ML[0] == pytest.approx(case["exact"]["log_likelihood"], abs=0.1)
    x, s = Param.X0, Param.W0
    for k, status in enumerate(valid):
        trial = [array[k] if array else [] for array in arrays]
        x, s, _, _ = tb.compass_filtering(DISTR, *trial, Param, status, x, s)
        assert np.abs(x - wanted["filtered_mean"][k]).max() < 1e-8
        assert np.abs(s - wanted["filtered_cov"][k]).max() < 1e-8


@pytest.mark.parametrize(
    ("name", "c_update", "flags"),
    [
        ("script_A1", 1, (250, 0, 1, 0, 1, 1, 1, 1, 1, 0)),
        ("uncensored", 0, (100, 1, 1, 1, 1, 1, 3, 1, 2, 1)),
    ],
)
def test_em_stops_where_the_toolbox_did(shared, name, c_update, flags):
    _, DISTR, arrays, Param, valid = load(shared, f"fit_{name}", "initial_params", c_update)
    fitted = tb.compass_em(
        DISTR, *arrays, tb.compass_set_learning_param(Param, *flags), valid
    ).Param
    wanted = load(shared, f"fit_{name}")[3]
    for field in ("Ak", "Bk", "Wk", "X0", "W0", "Ck", "Dk", "Vk", "S", "Ek", "Fk"):
        assert_allclose(getattr(fitted, field), getattr(wanted, field), rtol=0.03, err_msg=field)


@pytest.mark.parametrize(
    ("name", "c_update", "flags"),
    [
        ("step_by_step", 1, (250, 0, 1, 0, 1, 1, 1, 1, 1, 0)),
        ("censored", 0, (100, 1, 1, 1, 1, 1, 3, 1, 2, 1)),
        ("msit_gamma", [0, 1], (100, 0, 1, 1, 1, 1, 0, 1, 2, 1)),
    ],
)
def test_em_climbs_higher_where_the_toolbox_is_loose_or_at_fault(shared, name, c_update, flags):
    _, DISTR, arrays, Param, valid = load(shared, f"fit_{name}", "initial_params", c_update)
    ours = tb.compass_em(DISTR, *arrays, tb.compass_set_learning_param(Param, *flags), valid)
    held = tb.compass_set_learning_param(load(shared, f"fit_{name}")[3], 1, *[0] * 7, 2, 0)
    assert 0 < ours.ML[-1] - tb.compass_em(DISTR, *arrays, held, valid).ML[0] < 0.5


def test_the_manuals_saved_model_runs(shared, tmp_path):
    shutil.copy(shared / "data/compass/em_set100.mat", tmp_path)
    with pytest.warns(UserWarning, match="No trial is observed"):  # it was saved all censored
        (path,) = tb.compass_run_models(tmp_path)
    result = loadmat(path)
    assert result["XSmt"].shape == (200, 1)
    assert_allclose(result["ML"], np.zeros((100, 1)), atol=1e-6)  # y > −10 is certain
