"""Plain EM: smooth the states, then maximise the expected log-likelihood over what is free."""

import math

import numpy as np

from ..engine.states import States
from ..errors import ModelError
from ..model.design import Design
from .objective import search_space
from .optimise import Point, ascend, first_metric
from .options import Update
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
        self._space = search_space(design, start.theta, start.scale, self._expected)
        self.theta, self.u = self._space.theta, np.zeros(self._space.size)
        self._inverse: np.ndarray | None = None
        self.posterior: States  # of the last E-step

    def _expected(self, theta: np.ndarray, _: float) -> tuple[float, np.ndarray]:
        return self.design.engine.expected_score(theta, self.posterior)

    def step(self) -> None:
        if self.rng is not None:
            impute(self.design, self.theta, self.rng)
        self.posterior = self.design.engine.posterior(self.theta, *self.rules)
        point = Point(self.u, *self._space(self.u))
        if self._space.size and point.value > -math.inf:
            if self._inverse is None:
                self._inverse = first_metric(self._space, point)
            # Each M-step need only cover most of its way: EM's own steps are short.
            promised = point.gradient @ self._inverse @ point.gradient
            self.u = ascend(
                self._space, point, self._inverse, [], 50, max(1e-4 * min(promised, 1), 1e-16)
            ).u
            self._space.visit(self.u)


def impute(design: Design, theta: np.ndarray, rng: np.random.Generator) -> None:
    """Fill in censored values, by a draw of the states and then of each value past its threshold.

    The states are drawn given the values filled in before, so repeated calls are a Gibbs sampler.
    """
    engine = design.engine
    eta = engine.path_predictors(theta, engine.draw_paths(theta, 1, rng)[0])
    for j, (name, nodes) in enumerate(design.program.nodes.items()):
        draw_beyond = design.model.spec.family(name).draw_beyond
        if draw_beyond is None or design.model.spec.observations[name].censor is None:
            continue
        censored = (engine.node(nodes.side) != 0) & ~np.isnan(engine.node(nodes.recorded))
        side, limit, dispersion, shift = (
            engine.node(node)[censored]
            for node in (nodes.side, nodes.recorded, nodes.dispersion, nodes.shift)
        )
        share = 1 - rng.random(len(side))
        values = shift + draw_beyond(side, limit - shift, eta[censored, j], dispersion, share)
        design.leaf("imputed", name)[censored] = values
    design.refresh()


def forget_imputed(design: Design) -> None:
    for kind, name in design.program.layout.leaves:
        if kind == "imputed":
            design.leaf(kind, name)[:] = np.nan
    design.refresh()
