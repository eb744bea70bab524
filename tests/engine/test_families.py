import itertools

import numpy as np
import pytest
from scipy import special, stats

from compass_core.families import FAMILIES
from compass_core.families.predictive import Predictive
from tests.oracles import log_density

CASES = [
    ("bernoulli", 0, 1.0, 0.0),
    ("bernoulli", 0, 0.0, 0.0),
    *(("poisson", side, count, 0.0) for side in (-1, 0, 1) for count in (0.0, 1.0, 40.0)),
    *(("normal", side, 0.7, 0.3) for side in (-1, 0, 1)),
    *(("gamma", side, 0.7, shape) for side in (-1, 0, 1) for shape in (0.6, 8.0, 300.0)),
]


def log_probability(family, side, y, dispersion, mean, variance):
    return Predictive(FAMILIES[family], mean, variance, dispersion).log_probability(side, y)


@pytest.mark.parametrize(("family", "side", "y", "dispersion"), CASES)
def test_log_z_matches_a_fine_grid(family, side, y, dispersion):
    for mean, sd in itertools.product((-1.5, 0.0, 2.0), (1e-4, 0.1, 0.9, 3.0, 40.0)):
        eta = np.linspace(mean - 30 * sd, mean + 30 * sd, 20_001)
        if sd > 1:
            eta = np.sinh(np.linspace(-6.5, 6.5, 20_001))
        with np.errstate(all="ignore"):
            logs = log_density(family, y, eta, dispersion, side) + stats.norm(mean, sd).logpdf(eta)
        exact = special.logsumexp(logs, b=np.gradient(eta))
        if exact > -200:  # scipy's tails underflow beyond
            ours = log_probability(family, side, y, dispersion, mean, sd**2)
            assert ours == pytest.approx(exact, abs=1e-6), (mean, sd)


def test_far_tails_are_taken_in_logs():
    assert log_probability("normal", 1, 60.0, 1.0, 0.0, 0.0) == pytest.approx(special.log_ndtr(-60))
    # A gamma of shape 1 is an exponential.
    assert log_probability("gamma", 1, 5000.0, 1.0, 0.0, 0.0) == pytest.approx(-5000)
    # Far below 0 the logistic is exp(η), whose mean is known.
    assert log_probability("bernoulli", 0, 1.0, 0.0, -900.0, 30.0) == pytest.approx(-885)


def test_the_two_outcomes_of_a_choice_have_probabilities_that_sum_to_one():
    rng = np.random.default_rng(0)
    mean, variance = (
        rng.normal(size=2000) * 10 ** rng.uniform(-2, 3, 2000),
        10 ** rng.uniform(-20, 7, 2000),
    )
    logs = np.array([log_probability("bernoulli", 0, y, 0, mean, variance) for y in (0, 1)])
    assert (logs <= 0).all()
    np.testing.assert_allclose(np.exp(logs).sum(axis=0), 1, atol=1e-7)
