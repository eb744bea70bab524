import warnings
from copy import deepcopy

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats
from scipy.special import expit

from compass_core import CompassError
from compass_core import toolbox as tb

FIELDS = ("Ak", "Bk", "Wk", "X0", "W0", "Ck", "Dk", "Vk", "S", "Ek", "Fk")
FLAGS = (
    "UpdateStateParam", "UpdateStateNoise", "UpdateStateX0", "UpdateCModelParam",
    "UpdateCModelNoise", "UpdateDModelParam", "DiagonalA", "UpdateCModelShift",
)  # fmt: skip


def learning(Param, Iter, UpdateMode=2, **flags):
    return tb.compass_set_learning_param(
        Param, Iter, UpdateMode=UpdateMode, **dict.fromkeys(FLAGS, 0) | flags
    )


def autoregression(rng, A, n, sd):
    x, states = np.zeros(len(A)), np.empty((n, len(A)))
    for k in range(n):
        states[k] = x = A @ x + rng.normal(0, sd, len(A))
    return states


def dense_log_likelihood(y, a, w, v, d):
    """Of an AR(1) from N(0, 1), seen with an offset and noise."""
    k = np.arange(1, len(y) + 1)
    shocks = np.tril(a ** np.abs(k[:, None] - k))
    cov = np.outer(a**k, a**k) + w * shocks @ shocks.T + v * np.eye(len(y))
    return stats.multivariate_normal.logpdf(y - d, cov=cov)


def test_a_non_symmetric_transition_is_recovered():
    rng, n, A = np.random.default_rng(0), 5000, np.array([[0.8, 0.3], [-0.2, 0.6]])
    In = np.eye(2)[rng.integers(2, size=n)]
    Yn = rng.normal((autoregression(rng, A, n, 0.3) * In).sum(axis=1), 0.1)
    Param = tb.compass_create_state_space(2, 0, 2, 0, np.eye(2), [1, 2], [0, 0], [], [])
    Param = learning(Param, 40, UpdateStateParam=1, UpdateStateNoise=1)
    out = tb.compass_em([1, 0], [], In, [], Yn, [], Param, np.ones(n))
    assert_allclose(out.Param.Ak, A, atol=0.04)
    assert (np.diff(out.ML) > -1e-8).all()


@pytest.mark.parametrize(
    ("flags", "moved"),
    [
        ({}, {}),
        ({"UpdateStateParam": 1}, {"Ak": 4, "Bk": 2}),
        ({"UpdateStateParam": 1, "DiagonalA": 1}, {"Ak": 2, "Bk": 2}),
        ({"UpdateStateParam": 2}, {"Bk": 2}),
        ({"UpdateStateNoise": 1}, {"Wk": 2}),
        ({"UpdateStateX0": 1}, {"X0": 2, "W0": 4}),
        ({"UpdateCModelParam": 1}, {"Ck": 1, "Dk": 1}),
        ({"UpdateCModelNoise": 1}, {"Vk": 1}),
        ({"UpdateCModelShift": 1}, {"S": 1}),
        ({"UpdateDModelParam": 1}, {"Ek": 1, "Fk": 1}),
    ],
)
def test_each_flag_frees_its_own_entries(flags, moved):
    rng = np.random.default_rng(1)
    In = np.column_stack([rng.random(40), np.ones(40)])
    Param = tb.compass_create_state_space(2, 1, 2, 2, np.eye(2), [1, 0], [1, 0], [0, 1], [0, 1])
    Param.Dk, Param.Fk, Param.Vk, Param.S, Param.W0 = [0, 0], [0, 0], 5, 0.1, [[1, 0.2], [0.2, 1]]
    Param = learning(Param, 2, **flags)
    before, Yn = deepcopy(Param), 0.3 + rng.gamma(5, 0.2, 40)
    fitted = tb.compass_em([2, 1], rng.normal(size=40), In, In, Yn, rng.random(40) < 0.5, Param, 1)
    for field in FIELDS:
        assert np.sum(getattr(fitted.Param, field) != getattr(before, field)) == moved.get(field, 0)
        assert np.array_equal(getattr(Param, field), getattr(before, field))


def test_a_state_without_noise_keeps_its_equation():
    Yn = autoregression(np.random.default_rng(2), np.array([[0.7]]), 100, 0.5)
    Param = tb.compass_create_state_space(2, 0, 0, 0, [1, 0], 0, 0, [], [])
    Param.Ak, Param.Wk = [[0.5, 0], [1, 0]], np.diag([0.1, 0])
    Param = learning(Param, 5, UpdateStateParam=1, UpdateStateNoise=1, UpdateStateX0=1)
    with pytest.warns(UserWarning, match="Wk is 0"):
        out = tb.compass_em([1, 0], [], [], [], Yn, [], Param, 1)
    assert out.Param.Ak[1].tolist() == [1, 0]
    assert_allclose(out.XSmt[1:, 1], out.XSmt[:-1, 0], atol=1e-10)


@pytest.mark.filterwarnings("ignore:The log-likelihood ended")
@pytest.mark.parametrize("mode", [1, 2])
@pytest.mark.parametrize("seconds", [1, 1000])
def test_a_gamma_is_fitted_from_the_defaults(mode, seconds):
    rng, n = np.random.default_rng(3), 400
    mean = 0.5 * np.exp(np.cumsum(rng.normal(0, 0.05, n)))
    Yn = seconds * (0.3 + rng.gamma(8, mean / 8))
    Param = tb.compass_create_state_space(1, 0, 1, 0, 1, 0, 0, [], [])
    flags = ("UpdateStateNoise", "UpdateCModelParam", "UpdateCModelNoise", "UpdateCModelShift")
    Param = learning(Param, 100, mode, **dict.fromkeys(flags, 1))
    out = tb.compass_em([2, 0], [], np.ones(n), [], Yn, [], Param, 1)
    assert 1 <= out.Param.Vk <= 50
    assert 0 <= out.Param.S <= 0.99 * Yn.min()
    assert np.std((out.EYn + out.Param.S) / seconds / (0.3 + mean)) < 0.1
    assert np.mean((out.EYn + out.Param.S) / Yn.mean()) == pytest.approx(1, abs=0.03)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("slope", [0.2, -0.2])
@pytest.mark.parametrize("choice_loading_is_free", [0, 1])
def test_the_default_start_finds_a_loading_of_either_sign(seed, slope, choice_loading_is_free):
    rng, ones = np.random.default_rng(seed), np.ones(200)
    x = np.linspace(-2, 2, 200) + np.sin(np.arange(200) / 15)
    Yn, Yb = rng.normal(slope * x - 0.5, 0.2), rng.random(200) < expit(x)
    Param = tb.compass_create_state_space(1, 0, 1, 1, 1, 0, 1, 0, choice_loading_is_free)
    Param = tb.compass_set_learning_param(Param, 60, 0, 1, 0, 1, 1, 1, 1, 2, 0)
    out = tb.compass_em([1, 1], [], ones, ones, Yn, Yb, Param, ones)
    assert np.corrcoef(out.EYb, expit(x))[0, 1] > 0.85


def test_update_mode_1_reaches_the_mode_under_a_wide_prior():
    Param = tb.compass_create_state_space(1, 0, 0, 1, 1, [], [], 0, 0)
    Param.W0, Param.Wk, Param.Fk = 9, 1, -3
    out = tb.compass_em([0, 1], [], [], 1, [], 1, learning(Param, 1, UpdateMode=1), 1)
    assert out.XPos.item() == pytest.approx(optimize.brentq(lambda x: expit(3 - x) - x / 10, 0, 9))


def test_obs_valid_alone_says_what_is_censored():
    Param = learning(tb.compass_create_state_space(1, 0, 0, 0, 1, 0, 0, 0, 0), 1)
    Param = tb.compass_set_censor_threshold_proc_mode(Param, [0, 0, 0.5], 2, 1)
    Yn, Yb, valid = [0.7, 99, -5], [1, 7, 1], [1, 0, 2]
    DEV_C, DEV_D = tb.compass_deviance([1, 1], [], [], Yn, Yb, Param, valid, [0.6] * 3, [0] * 3)
    rt = stats.norm(0.6, 0.1)
    assert pytest.approx(-2 * (rt.logpdf(0.7) + rt.logsf(0.5))) == DEV_C
    assert pytest.approx(-2 * np.log(expit(0.6))) == DEV_D


@pytest.fixture(scope="module")
def converged():
    rng = np.random.default_rng(4)
    Yn = rng.normal(autoregression(rng, np.array([[0.7]]), 150, 0.4)[:, 0] + 1, 0.3)
    Param = tb.compass_create_state_space(1, 0, 1, 0, 1, 0, 0, [], [])
    flags = ("UpdateStateParam", "UpdateStateNoise", "UpdateCModelParam", "UpdateCModelNoise")
    arguments = [1, 0], [], np.ones(150), [], Yn, []
    Param = learning(Param, 1500, **dict.fromkeys(flags, 1))
    return arguments, tb.compass_em(*arguments, Param, 1)


def test_likelihood_and_covariance_are_those_of_the_dense_gaussian(converged):
    arguments, out = converged
    P, steps = out.Param, 1e-4 * np.eye(4)
    at = np.array([P.Ak.item(), P.Wk.item(), P.Vk, P.Dk.item()])

    def f(shift):
        return dense_log_likelihood(arguments[4], *(at + shift))

    assert out.ML[-1] == pytest.approx(f(0))
    hessian = [[f(a + b) - f(a - b) - f(b - a) + f(-a - b) for a in steps] for b in steps]
    cov = np.linalg.inv(-np.array(hessian) / 4e-8)
    (X,), C, D = tb.compass_param_covariance_info(*arguments, P, 1, out.XSmt, out.SSmt)
    assert_allclose([X.A.item(), X.W, C.V, C.D.item()], cov.diagonal(), rtol=0.01)
    assert_allclose([X.SE_W, C.SE_V, *C.SE_D], np.sqrt(cov.diagonal()[1:]), rtol=0.01)
    assert C.CD.tolist() == [[0, 0], [0, C.D.item()]]
    assert D is None


def test_no_covariance_far_from_the_maximum(converged):
    arguments, Param = converged[0], deepcopy(converged[1].Param)
    Param.Wk = 3 * Param.Wk
    with pytest.warns(UserWarning, match="below the maximum"):
        (X,), C, _ = tb.compass_param_covariance_info(*arguments, Param, 1)
    assert np.isnan([X.SE_W, C.SE_V]).all()


def test_no_covariance_for_what_is_not_identified(converged):
    (DISTR, _, In, *rest), Param = converged[0], deepcopy(converged[1].Param)
    known = tb.compass_param_covariance_info(DISTR, [], In, *rest, Param, 1)[1]
    Param.nIn, Param.Dk = 2, [Param.Dk[0], 0]
    with pytest.warns(UserWarning, match="Dk_1 is not identified"):
        C = tb.compass_param_covariance_info(DISTR, [], np.c_[In, In], *rest, Param, 1)[1]
    assert np.isnan(C.SE_D).all()
    assert pytest.approx(known.SE_V, rel=0.01) == C.SE_V


def test_covariance_of_a_choice_only_model_is_the_logistic_regressions():
    Yb = np.arange(50) < 35
    Param = tb.compass_create_state_space(1, 0, 0, 1, 1, [], [], 0, 0)
    Param.Ek = 0
    arguments = [0, 1], [], [], np.ones(50), [], Yb
    Param = tb.compass_em(*arguments, learning(Param, 3, UpdateDModelParam=1), 1).Param
    _, C, D = tb.compass_param_covariance_info(*arguments, Param, 1)
    assert C is None
    assert D.F.item() == pytest.approx(1 / (50 * 0.7 * 0.3), rel=1e-3)


def script(**changes):
    Param = learning(
        tb.compass_create_state_space(1, 1, 2, 2, 1, 1, 1, 1, 0), 2, UpdateStateParam=2
    )
    In = [[1, 1]] * 3
    arguments = {"DISTR": [1, 1], "Uk": [0, 1, 0], "In": In, "Ib": In, "Param": Param}
    arguments |= {"Yn": [0.5, 0.7, 0.6], "Yb": [0, 1, 1], "obs_valid": [1, 1, 1]}
    for name, value in changes.items():
        arguments.update({name: value}) if name in arguments else setattr(Param, name, value)
    return tb.compass_em(**arguments)


@pytest.mark.parametrize(
    "changes",
    [
        {"Yn": [[0.5, 0.7, 0.6]], "Uk": [[0], [1], [0]], "Yb": [False, True, True]},
        {"DISTR": np.uint8([[1, 1]]), "obs_valid": np.ones((3, 1), np.uint8), "Iter": [[2.0]]},
        {"Ak": 1, "Wk": [0.05], "Vk": [[0.01]], "Dk": [[1], [1]], "X0": 0},
    ],
)
def test_every_form_of_an_argument_gives_the_same(changes):
    assert np.array_equal(script(**changes).XSmt, script().XSmt)


def test_a_nan_response_is_missing():
    blank = script(Yn=[0.5, np.nan, 0.6], Yb=[0, np.nan, 1], In=[[1, 1], [1, np.nan], [1, 1]])
    assert np.array_equal(blank.XSmt, script(obs_valid=[1, 0, 1]).XSmt)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"In": np.ones((2, 3))}, "In must be 3 × 2.*but is 2 × 3"),
        ({"Ib": []}, "Ib must be 3 × 2.*but is empty"),
        ({"Yb": [0, 1]}, "Yb must be 3 × 1"),
        ({"Yn": [0, 1]}, "to match Yn, obs_valid must be 2 × 1"),
        ({"obs_valid": [1, 1]}, "obs_valid must be 3 × 1"),
        ({"Uk": [], "Bk": 1}, "Uk must be 3 × 1"),
        ({"Ak": np.eye(2)}, "Param.Ak must be 1 × 1"),
        ({"Dk": 1}, "Param.Dk must be 2 × 1"),
        ({"Wk": -1}, "Param.Wk must be diagonal"),
        ({"W0": -1}, "Param.W0 must be a covariance"),
        ({"Yb": [0, 2, 1]}, "trial 2: Yb must be 0 or 1"),
        ({"Uk": [0, 0, np.nan]}, "trial 3: Uk must hold finite"),
        ({"obs_valid": [1, 3, 1]}, "trial 2: obs_valid"),
        ({"obs_valid": [1, 2, 1]}, "no threshold"),
        ({"DISTR": [2, 1], "S": 0.55}, "trial 1: Yn must exceed the shift"),
        ({"DISTR": [0, 0]}, "DISTR"),
        ({"cLinkMap": 3}, "cLink must hold whole numbers from 0 to 2"),
        ({"UpdateMode": 0}, "UpdateMode"),
        ({"Iter": None}, "compass_set_learning_param"),
        ({"Yn": "abc"}, "Yn must hold numbers"),
    ],
)
def test_bad_arguments_are_named(changes, message):
    with warnings.catch_warnings(action="error"), pytest.raises(CompassError, match=message):
        script(**changes)


def test_a_misspelt_field_is_refused():
    with pytest.raises(AttributeError, match="wk"):
        script(wk=1)
