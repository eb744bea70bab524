import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.io import loadmat, savemat

import compass_core as cc
from compass_core import toolbox as tb
from compass_core.toolbox.param import FIELDS


@pytest.fixture
def script():
    """`compass_em`'s arguments, for a model that uses nearly everything."""
    rng, n = np.random.default_rng(0), 120
    Param = tb.compass_create_state_space(2, 1, 2, 1, [[1, -0.5], [0, 1]], [1, 0], [1, 0], [], [])
    Param.Ak, Param.W0, Param.Vk = [[0.8, 0.1], [0, 0.5]], [[0.3, -0.1], [-0.1, 0.2]], 6
    Param = tb.compass_set_learning_param(Param, 5, 2, 0, 0, 1, 1, 1, 0, 1, 1)
    Param = tb.compass_set_censor_threshold_proc_mode(Param, 2.2, 2, 2)
    Yn = 0.4 + rng.gamma(4, 0.3, n)
    return {
        "DISTR": [2, 1], "Uk": rng.normal(size=n), "In": np.c_[rng.random(n), np.ones(n)],
        "Ib": np.ones(n), "Yn": Yn, "Yb": 1.0 * (rng.random(n) < 0.5), "Param": Param,
        "obs_valid": (1 + (Yn > 2.2)) * (rng.random(n) > 0.1),
    }  # fmt: skip


def save(path, script):
    savemat(path, script | {"Param": {name: getattr(script["Param"], name) for name in FIELDS}})
    return path


def test_saved_models_run_and_stay_as_they_are(script, tmp_path):
    source = save(tmp_path / "em_set1.mat", script)
    before, wanted = source.read_bytes(), tb.compass_em(**script)
    for files in (source, [str(source)], tmp_path, tmp_path / "em_set*.mat"):
        assert tb.compass_run_models(files) == [tmp_path / "result_em_set1.mat"]
    result = loadmat(tmp_path / "result_em_set1.mat")
    assert source.read_bytes() == before
    assert_allclose(result["XSmt"][7, 0], wanted.XSmt[7][:, None])
    assert_allclose(result["SPos"][7, 0], wanted.SPos[7])
    assert_allclose(result["ML"], wanted.ML[:, None])
    for name, shape in {"Bk": (2, 1), "X0": (2, 1), "Dk": (1, 2), "Vk": (1, 1)}.items():
        assert result["Param"][name][0, 0].shape == shape
        assert_allclose(result["Param"][name][0, 0].ravel(), np.ravel(getattr(wanted.Param, name)))
    with pytest.raises(cc.DataError, match="would overwrite an input"):
        tb.compass_run_models(tmp_path / "*.mat")


@pytest.mark.skipif(not shutil.which("octave-cli"), reason="needs GNU Octave")
def test_octave_opens_the_results(script, tmp_path):
    tb.compass_run_models(save(tmp_path / "em_set1.mat", script), tmp_path / "out")
    code = (
        "load result_em_set1.mat; printf('%.15g ', Param.Ak * XSmt{3}, Param.Ck * SSmt{3}, ML(end))"
    )
    printed = subprocess.check_output(["octave-cli", "-qfH", "--eval", code], cwd=tmp_path / "out")
    out = tb.compass_em(**script)
    wanted = [*out.Param.Ak @ out.XSmt[2], *out.Param.Ck @ out.SSmt[2], out.ML[-1]]
    assert_allclose(list(map(float, printed.split())), wanted)


def test_a_saved_params_unused_fields_are_ignored(script, tmp_path):
    script |= {"DISTR": [0, 1], "obs_valid": np.ones(120)}
    wanted = tb.compass_em(**script)
    script["Param"].Ck, script["Param"].cLinkMap, script["Param"].censor_mode = [], 1, 0
    loaded = tb.compass_load(save(tmp_path / "choices.mat", script))
    assert_allclose(tb.compass_em(**loaded).XSmt, wanted.XSmt)


def test_a_bad_file_is_named(tmp_path):
    path = tmp_path / "em_set1.mat"
    with pytest.raises(cc.DataError, match="no such file"):
        tb.compass_run_models(path)
    path.write_text("# Created by Octave")
    with pytest.raises(cc.DataError, match=r"em_set1\.mat: not a readable MAT file"):
        tb.compass_run_models(path)
    savemat(path, {"DISTR": [1, 0]})
    with pytest.raises(cc.DataError, match="lacks Uk, In"):
        tb.compass_run_models(path)


def test_the_model_file_is_the_same_model(script, tmp_path):
    out = tb.compass_em(**script)
    tb.compass_to_model(script["DISTR"], out.Param, tmp_path / "mine.yaml")
    model, table = cc.load_model(tmp_path / "mine.yaml"), tb.compass_to_table(**script)
    starts = {name: p.start for name, p in model.spec.parameters.items() if p.value is None}
    assert set(starts) == {"Bk_1_1", "Bk_2_1", "Ck_1", "Dk_2", "Vk", "S", "Fk_1"}
    assert cc.fit(model.fix(starts), table).log_likelihood == pytest.approx(out.ML[-1])
    assert cc.fit(model, table).log_likelihood > out.ML[-1]


def test_an_observed_value_past_the_threshold_is_not_exported_as_censored(script):
    with pytest.raises(cc.DataError, match="reaches censor_thr"):
        tb.compass_to_table(**script | {"obs_valid": 1})


def correlated(covariance, states=("a", "b")):
    state = {"noise": 0, "initial": {"mean": 0, "variance": 1}}
    return cc.load_model(
        {
            "parameters": {"v": {"start": 0.1}},
            "states": {name: state | {"next": name} for name in "ab"},
            "initial_covariance": [{"states": states, "covariance": covariance}],
            "observations": {"y": {"family": "normal", "predictor": "a + b", "variance": "v"}},
        }
    )


def test_initial_states_may_be_correlated():
    fit = cc.fit(correlated(-0.6).fix(v=0.2), pd.DataFrame({"y": [0.5]}))
    assert fit.log_likelihood == pytest.approx(-0.5 * (np.log(2 * np.pi) + 0.25))  # Var y is 1
    for arguments, message in {
        (1.1,): "too large",
        ("v",): "a number or a fixed parameter",
        (0.1, ("a", "c")): "'c' is not a state",
        (0.1, ("a", "a")): "listed twice",
    }.items():
        with pytest.raises(cc.ModelError, match=message):
            correlated(*arguments)
