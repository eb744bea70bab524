"""Plain EM: smooth the states, then maximise the expected log-likelihood over what is free."""

import math

import numpy as np

from ..engine.inference import Posterior, Update
from ..errors import ModelError
from ..model.design import Design
from .objective import surface_of
from .optimise import Point, ascend, first_metric
from .starts import Start


def _refuse_immovable(design: Design, theta: np.ndarray) -> None:
    """A path without noise is the same under the posterior as before, so EM would leave it be."""
    program, engine, parameters = design.program, design.engine, design.parameters
    engine.set_parameters(theta)
    noisy = {i for i, j, node in program.noise.tolist() if i == j and (engine.node(node) > 0).any()}
    uncertain = {
        i for kind, i, _, node in program.starts if kind == "cov" and (engine.node(node) > 0).any()
    }
    stuck = [
        (row[0], row[-1])
        for row in (*program.transition.tolist(), *program.inputs.tolist())
        if row[0] not in noisy
    ]
    stuck += [
        (i, node) for kind, i, _, node in program.starts if kind == "mean" and i not in uncertain
    ]
    for state, node in stuck:
        for name in sorted(program.layout.nodes[node].parameters):
            if parameters.free[parameters.spans[name]].any():
                raise ModelError(
                    f"plain EM cannot move {name!r}, since it sets the state "
                    f"{program.states[state]!r} without noise. Use the default method, or give "
                    "that state some noise."
                )


class EM:
    """One run. Between steps, a caller may change the fixed entries of `theta`."""

    def __init__(
        self,
        design: Design,
        start: Start,
        update: Update = "ep",
        censored_update: Update | None = None,
        imputing: np.random.Generator | None = None,
    ) -> None:
        _refuse_immovable(design, start.theta)
        self.design, self.rules, self.rng = design, (update, censored_update), imputing
        self._surface = surface_of(design, start.theta, start.scale, self._expected)
        self.theta, self.u = self._surface.theta, np.zeros(self._surface.size)
        self._inverse: np.ndarray | None = None
        self.posterior: Posterior  # of the last E-step

    def _expected(self, theta: np.ndarray, _: float) -> tuple[float, np.ndarray]:
        return self.design.engine.expected_score(theta, self.posterior)

    def step(self) -> None:
        if self.rng is not None:
            impute(self.design, self.theta, self.rng)
        self.posterior = self.design.engine.posterior(self.theta, *self.rules)
        point = Point(self.u, *self._surface(self.u))
        if self._surface.size and point.value > -math.inf:
            if self._inverse is None:
                self._inverse = first_metric(self._surface, point)
            # Each M-step need only cover most of its way: EM's own steps are short.
            promised = point.gradient @ self._inverse @ point.gradient
            self.u = ascend(
                self._surface, point, self._inverse, [], 50, max(1e-4 * min(promised, 1), 1e-16)
            ).u
            self._surface.visit(self.u)


def impute(design: Design, theta: np.ndarray, rng: np.random.Generator) -> None:
    """Fill in censored values, by a draw of the states and then of each value past its threshold.

    The states are drawn given the values filled in before, so repeated calls are a Gibbs sampler.
    """
    from scipy import special

    engine = design.engine
    eta = engine.path_predictors(theta, engine.draw_paths(theta, 1, rng)[0])
    for j, (name, nodes) in enumerate(design.program.nodes.items()):
        section = design.model.spec.observations[name]
        if section.censor is None:
            continue
        censored = (engine.node(nodes.side) != 0) & ~np.isnan(engine.node(nodes.recorded))
        side, limit, dispersion, shift = (
            engine.node(node)[censored]
            for node in (nodes.side, nodes.recorded, nodes.dispersion, nodes.shift)
        )
        centre, share = eta[censored, j], 1 - rng.random(len(side))
        if section.family == "gamma":
            unit = np.exp(centre) / dispersion
            x = np.maximum(limit - shift, 0) / unit
            above = special.gammainccinv(dispersion, share * special.gammaincc(dispersion, x))
            below = special.gammaincinv(dispersion, share * special.gammainc(dispersion, x))
            drawn = np.where(side > 0, above, below)
            values = shift + unit * np.where((drawn > 0) & (drawn < np.inf), drawn, x)
        else:
            logged, sd = section.family == "lognormal", np.sqrt(dispersion)
            z = side * (centre - (np.log(limit) if logged else limit)) / sd
            values = centre - side * sd * special.ndtri_exp(np.log(share) + special.log_ndtr(z))
            values = np.exp(values) if logged else values
        design.leaf("imputed", name)[censored] = values
    design.refresh()


def forget_imputed(design: Design) -> None:
    for kind, name in design.program.layout.leaves:
        if kind == "imputed":
            design.leaf(kind, name)[:] = np.nan
    design.refresh()
