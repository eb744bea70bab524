"""The analyses of the paper's appendices, on simulated data."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from compass_core import ModelError
from compass_core import toolbox as tb


def learner(rng, n):
    x = np.cumsum(rng.normal(0, 0.25, n))
    x -= np.linspace(0, x[-1], n)
    return x, rng.normal(-0.5 - 0.2 * x, 0.2), 1.0 * (rng.random(n) < expit(x + 0.3))


def lagged(Uk):
    return np.concatenate([0 * Uk[:1], Uk[:-1]])


@pytest.mark.filterwarnings("error")
def test_a1_associative_learning():
    x, Yn, Yb = learner(np.random.default_rng(1), 300)
    In, Uk, valid = np.ones((300, 2)), np.zeros((300, 1)), np.ones((300, 1))
    Param = tb.compass_create_state_space(1, 1, 2, 2, np.eye(1), 1, 1, 1, 0)
    Param = tb.compass_set_learning_param(Param, 250, 0, 1, 0, 1, 1, 1, 1, 1, 0)
    XSmt, SSmt, Param, _, _, ML, YP, YB, _, _ = tb.compass_em(
        [1, 1], Uk, In, In, Yn, Yb, Param, valid
    )
    DEV_C, DEV_D = tb.compass_deviance([1, 1], In, In, Yn, Yb, Param, valid, XSmt, SSmt)

    assert np.corrcoef(XSmt[:, 0], x)[0, 1] > 0.9
    assert Param.Vk == pytest.approx(0.04, rel=0.25)
    assert Param.Ck == pytest.approx(-0.2, rel=0.35)
    assert ML.shape == (250,)
    assert ML[-1] > ML.max() - 0.1 > ML[0]
    assert_allclose(YP, Param.Ck * XSmt[:, 0] + Param.Dk[1])
    assert_allclose(YB, expit(XSmt[:, 0] + Param.Fk[1]))
    squares = (Yn - YP) ** 2 + Param.Ck**2 * SSmt[:, 0, 0]
    assert pytest.approx(np.sum(np.log(2 * np.pi * Param.Vk) + squares / Param.Vk)) == DEV_C
    z, weights = np.polynomial.hermite_e.hermegauss(40)
    eta = (XSmt + np.sqrt(SSmt[:, 0]) * z + Param.Fk[1]) * (2 * Yb[:, None] - 1)
    assert pytest.approx(-2 * np.sum(np.log(expit(eta)) @ weights) / weights.sum()) == DEV_D


@pytest.mark.filterwarnings("error", "ignore:EM stopped")
def test_a2_reward_gives_the_choice_away_until_it_is_lagged():
    rng = np.random.default_rng(2)
    _, Yn, Yb = learner(rng, 150)
    In, reward = np.ones((150, 2)), rng.random(150) < np.where(Yb, 0.9, 0.2)
    Param = tb.compass_create_state_space(1, 1, 2, 2, 1, 1, 1, 1, 0)
    Param = tb.compass_set_learning_param(Param, 250, 1, 1, 1, 1, 1, 1, 1, 1, 0)
    with pytest.warns(UserWarning, match=r"column 1\) gives away.*lag it"):
        leaky = tb.compass_em([1, 1], reward, In, In, Yn, Yb, Param, np.ones(150))
    honest = tb.compass_em([1, 1], lagged(reward), In, In, Yn, Yb, Param, np.ones(150))
    assert leaky.ML[-1] > honest.ML[-1]
    assert abs(honest.Param.Bk.item()) < 0.25  # the simulated reward does nothing
    assert honest.Param.Wk == honest.Param.W0


def hybrid(pairs, critic, actor, q, printed=True):
    nx = 2 * pairs + 1
    Param = tb.compass_create_state_space(
        nx, pairs, 0, nx, np.eye(nx), [], [], range(1, nx + 1), [0] * nx
    )
    for pair in range(pairs):
        v, w = 2 * pair, 2 * pair + 1
        Param.Ak[v, v] = 1 - critic
        Param.Ak[w, [v, w]] = [1, -actor] if printed else [-actor, 1]
        Param.Bk[[v, w], pair] = critic, actor
    Param.Ak[-1, -1], Param.Bk[-1] = 1 - q, q
    Param.Wk = 0.01 * np.eye(nx)
    return Param


def test_a3_hybrid_learning():
    rng = np.random.default_rng(3)
    pair, Yb = rng.integers(4, size=160), 1.0 * (rng.random(160) < 0.7)
    Ib = np.zeros((160, 9))
    Ib[np.arange(160), 2 * pair + 1] = Ib[:, 8] = 1
    Uk = 0.05 * (Yb - (pair > 1))[:, None] * Ib[:, 1:8:2]
    Param = hybrid(4, 0.1, 0.1, 0.1)
    Param.Ek[:] = 0.5
    Param.Ek[:8:2] = 0
    Param = tb.compass_set_learning_param(Param, 40, 3, 1, 1, 1, 1, 1, 0, 2, 0)
    with pytest.warns(UserWarning, match="gives away"):
        out = tb.compass_em([0, 1], Uk, [], Ib, [], Yb, Param, np.ones(160))
    A, B = out.Param.Ak, out.Param.Bk
    assert out.ML[-1] > out.ML[0]
    assert out.EYb.mean() == pytest.approx(Yb.mean(), abs=0.03)
    assert_allclose(B[range(8), np.arange(8) // 2], [1, 0] * 4 - A.diagonal()[:8])
    assert_allclose(B[8], 1 - A[8, 8])
    assert (A[1:8:2, :8:2] == np.eye(4)).all()
    assert (out.Param.Ek == Param.Ek).all()


@pytest.mark.parametrize("printed", [True, False])
def test_the_hybrid_models_tied_rates_are_recovered(printed):
    rng, n, truth = np.random.default_rng(4), 3000, hybrid(1, 0.3, 0.2, 0.15, printed)
    Uk, x, states = 3 * rng.normal(size=(n, 1)), np.zeros(3), np.empty((n, 3))
    for k in range(n):
        states[k] = x = truth.Ak @ x + truth.Bk @ Uk[k] + rng.normal(0, 0.1, 3)
    Ib = np.eye(3)[rng.integers(3, size=n)]
    Yb = rng.random(n) < expit((Ib * states).sum(axis=1))
    Param = hybrid(1, 0.1, 0.1, 0.1, printed)
    Param.nIn, Param.cLinkMap, Param.Dk = 3, [1, 2, 3], [0, 0, 0]
    Yn = rng.normal((Ib * states).sum(axis=1), 0.1)
    Param = tb.compass_set_learning_param(Param, 25, 3, 0, 0, 0, 0, 0, 0, 2, 0)
    fitted = tb.compass_em([1, 1], Uk, Ib, Ib, Yn, Yb, Param, 1).Param
    assert_allclose(fitted.Ak, truth.Ak, atol=0.01)
    assert_allclose(fitted.Bk, truth.Bk, atol=0.01)


def test_tied_rates_need_the_hybrid_layout():
    Param = tb.compass_create_state_space(2, 1, 0, 0, np.eye(2), [], [], [], [])
    Param = tb.compass_set_learning_param(Param, 1, 3, 0, 0, 0, 0, 0, 0, 2, 0)
    with pytest.raises(ModelError, match="a critic and an actor"):
        tb.compass_em([0, 1], [0, 1], [], [], [], [0, 1], Param, 1)


@pytest.mark.filterwarnings("ignore:The log-likelihood ended")
@pytest.mark.parametrize(("mode", "update"), [(2, 1), (2, 2), (1, 1)])
def test_a5_censored_reaction_times(mode, update):
    rng, K = np.random.default_rng(5), 200
    x = np.cumsum(rng.normal(0, 0.03**0.5, K))
    y = rng.normal(x, 0.3)
    limit = np.quantile(y, 0.7)
    Yn, censored = np.minimum(y, limit), y >= limit
    Param = tb.compass_create_state_space(1, 0, 1, 0, 1, 1, 0, [], [])
    Param.Ck = Param.Dk = 1
    Param = tb.compass_set_learning_param(Param, 100, 0, 0, 0, 0, 1, 1, 1, 2, 1)
    Param = tb.compass_set_censor_threshold_proc_mode(Param, limit, mode, update)
    out = tb.compass_em([1, 0], [], np.ones(K), [], Yn, [], Param, 1 + censored)

    assert out.Param.Vk == pytest.approx(0.09, rel=0.35)
    assert out.Param.Wk == 0.05
    assert out.XSmt[censored].mean() > limit
    assert np.std(out.XSmt[:, 0] - x) < 0.4
    assert (out.Yn[~censored] == y[~censored]).all()
    assert ((out.Yn[censored] > limit) == (mode == 1)).all()
    assert (Yn[censored] == limit).all()


def test_an_em_that_stalls_far_from_the_maximum_warns():
    _, Yn, Yb = learner(np.random.default_rng(1), 60)
    In, Param = np.ones((60, 2)), tb.compass_create_state_space(1, 1, 2, 2, 1, 1, 1, 1, 0)
    Param = tb.compass_set_learning_param(Param, 30, 0, 1, 0, 1, 1, 1, 1, 1, 0)
    with pytest.warns(UserWarning, match=r"below (the maximum|its best)"):
        tb.compass_em([1, 1], np.zeros(60), In, In, 1000 * np.exp(Yn), Yb, Param, 1)


def test_a_field_given_whole_numbers_still_holds_fractions():
    Param = tb.compass_create_state_space(1, 1, 2, 2, 1, 1, 1, 1, 0)
    for given in (np.array([[1]]), [[1]], 1):
        Param.Ak = given
        Param.Ak[0, 0] = 0.9
        assert Param.Ak[0, 0] == 0.9
