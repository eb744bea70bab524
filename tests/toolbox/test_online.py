import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit

from compass_core import DataError
from compass_core import toolbox as tb


def two_states(Vk):
    Param = tb.compass_create_state_space(2, 1, 2, 1, [[1, -0.5], [0, 1]], [1, 0], [], [0, 0], [])
    Param.Ak, Param.Bk, Param.Wk = [[0.9, 0.2], [-0.1, 0.7]], [0.3, -0.1], np.diag([0.05, 0.02])
    Param.Ck, Param.Dk, Param.Ek, Param.Fk = [0.8, 0.3], [9, -0.2], [3, 1], -1
    Param.Vk, Param.S = Vk, 0.2
    return tb.compass_set_learning_param(Param, 1, 0, 0, 0, 0, 0, 0, 0, 1, 0)


X, S = np.array([0.1, -0.2]), np.array([[0.2, -0.05], [-0.05, 0.1]])


def test_filtering_is_the_kalman_filter():
    P = two_states(0.1)
    x, s, YP, YB = tb.compass_filtering([1, 0], 2, [0.5, 1], [], 0.7, [], P, 1, X[:, None], S)
    mean, cov, c = P.Ak @ X + P.Bk @ [2], P.Ak @ S @ P.Ak.T + P.Wk, P.Ck * [0.5, 1] @ P.xM
    gain = cov @ c / (c @ cov @ c + 0.1)
    assert_allclose(x, mean + gain * (0.7 + 0.2 - c @ mean))
    assert_allclose(s, cov - np.outer(gain, c @ cov))
    assert pytest.approx(c @ x - 0.2) == YP
    assert YB.size == 0


@pytest.mark.parametrize("family", [1, 2])
@pytest.mark.parametrize("update", [1, 2])
def test_a_trial_loop_gives_ems_filtered_states(family, update):
    rng, Param = np.random.default_rng(0), two_states(4)
    Param = tb.compass_set_censor_threshold_proc_mode(Param, 1.5, 2, update)
    data = [rng.random(30), rng.random((30, 2)), np.ones(30), 0.3 + rng.random(30)]
    data, valid = [*data, rng.random(30) < 0.5], rng.integers(3, size=30)
    out, x, s = tb.compass_em([family, 1], *data, Param, valid), Param.X0, Param.W0
    for k in range(30):
        x, s, YP, YB = tb.compass_filtering(
            [family, 1], *(a[k] for a in data), Param, valid[k], x, s
        )
        assert_allclose(np.c_[x, s], np.c_[out.XPos[k], out.SPos[k]], atol=1e-10)
    assert_allclose([YP, YB], [out.EYn[-1], out.EYb[-1]])


@pytest.mark.parametrize(
    ("family", "Vk", "cut"), [(1, 0.01, []), (1, 0.01, 0.9), (2, 20, 0), (2, 20, 2.6)]
)
def test_samples_match_rejection_sampling(family, Vk, cut):
    rng, P = np.random.default_rng(1), two_states(Vk)
    x = rng.multivariate_normal(P.Ak @ X + P.Bk @ [1], P.Ak @ S @ P.Ak.T + P.Wk, 200_000)
    eta = x @ (P.Ck @ P.xM) - 0.2
    y = rng.normal(eta, Vk**0.5) if family == 1 else 0.2 + rng.gamma(Vk, np.exp(eta) / Vk)
    kept = y > (cut or -np.inf)
    Yn, Yb = np.transpose(
        [tb.compass_sampling([family, 1], cut, 1, [1, 1], 1, P, X, S, seed=rng) for _ in range(500)]
    )
    assert Yn.min() > (cut or -np.inf)
    assert stats.ks_2samp(Yn, y[kept]).pvalue > 0.005
    chance = expit(x[kept] @ (P.Ek @ P.xM) - 1).mean()
    assert stats.binomtest(int(Yb.sum()), 500, chance).pvalue > 0.005


def test_sampling_far_in_the_tail_and_without_a_continuous_part():
    Param = two_states(0.01)
    assert 30 < tb.compass_sampling([1, 0], 30, 1, [1, 1], [], Param, X, S, seed=0)[0] < 30.1
    Yn, Yb = tb.compass_sampling([0, 1], 1.5, 1, [], -100, Param, X, S)
    assert (Yn.size, Yb) == (0, 1)


def test_a_censored_trial_is_imputed_from_above_the_threshold():
    Param = tb.compass_set_censor_threshold_proc_mode(two_states(1e-6), 1, 1, 1)
    YP = [
        tb.compass_filtering([1, 0], 0, [1, 1], [], [], [], Param, 2, X, S, seed=seed)[2]
        for seed in range(5)
    ]
    assert min(YP) > 0.99
    assert len(set(YP)) == 5


def test_a_wrong_state_is_named():
    with pytest.raises(DataError, match="SPos0 must be 2 × 2"):
        tb.compass_filtering([1, 0], 0, [1, 1], [], 1, [], two_states(1), 1, X, 1)
