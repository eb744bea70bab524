"""A `Param` as a model, and its numbers as the model's θ.

Every entry of `Param`'s matrices has a place in one flat vector. The model has a parameter, such
as `Ak_1_2`, for each entry that is free or not zero. It depends only on that `Structure`, so it is
compiled once however the numbers change.
"""

import math
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..engine.states import Moments
from ..errors import ModelError
from ..inference.options import Update
from ..inference.starts import Start, starting_values
from ..model.design import Design, build_design
from ..model.model import Model
from .arrays import empty
from .param import Parameters
from .trials import GAMMA, Trials

ENTRIES = ("Ak", "Bk", "Wk", "X0", "W0", "Ck", "Dk", "Vk", "S", "Ek", "Fk")
GAMMA_SHAPE = (1.0, 50.0)
_GREATEST_SHIFT = 0.99  # of the least Yn


class Tie(NamedTuple):
    """An entry of the flat vector that is `offset + sign × rate`."""

    entry: int
    rate: str
    offset: float
    sign: float


class Structure(NamedTuple):
    continuous: int
    binary: int
    censored: bool
    shapes: tuple[tuple[int, ...], ...]  # of the `ENTRIES`
    xM: tuple[float, ...]
    cLink: tuple[int, ...]
    dLink: tuple[int, ...]
    present: tuple[int, ...]  # the entries that are parameters of the model
    ties: tuple[Tie, ...]


@lru_cache(maxsize=64)
def places(shapes: tuple[tuple[int, ...], ...]) -> dict[str, np.ndarray]:
    """For each field, its entries' indices in the flat vector."""
    result, first = {}, 0
    for name, shape in zip(ENTRIES, shapes, strict=True):
        result[name] = first + np.arange(math.prod(shape)).reshape(shape)
        first += math.prod(shape)
    return result


def _hybrid_ties(param: Parameters, at: dict[str, np.ndarray]) -> tuple[Tie, ...]:
    """Appendix C's layout: a critic and an actor for each column of Uk, then the Q value."""
    A, B, (nx, pairs) = at["Ak"].tolist(), at["Bk"].tolist(), param.Bk.shape
    if nx != 2 * pairs + 1 or pairs == 0:
        raise ModelError(
            "UpdateStateParam = 3 needs the hybrid model's states: a critic and an actor for each "
            f"column of Uk, then the Q value. Here nx is {nx} and nUk is {pairs}."
        )
    ties = []
    for pair in range(pairs):
        critic, actor = 2 * pair, 2 * pair + 1
        if 1 not in param.Ak[actor, critic : actor + 1]:
            raise ModelError(
                f"UpdateStateParam = 3 needs [1, -rate] or [-rate, 1] in Ak's row {actor + 1}."
            )
        source = actor if param.Ak[actor, critic] == 1 else critic
        ties += [
            Tie(A[critic][critic], f"critic_rate_{pair + 1}", 1, -1),
            Tie(B[critic][pair], f"critic_rate_{pair + 1}", 0, 1),
            Tie(A[actor][source], f"actor_rate_{pair + 1}", 0, -1),
            Tie(B[actor][pair], f"actor_rate_{pair + 1}", 0, 1),
        ]
    ties += [Tie(A[-1][-1], "q_rate", 1, -1), *(Tie(entry, "q_rate", 0, 1) for entry in B[-1])]
    return tuple(ties)


def _learnt(param: Parameters, at: dict[str, np.ndarray], size: int) -> np.ndarray:
    """The entries that the flags set free. EM cannot move the equation of a noiseless state."""
    free, noisy = np.zeros(size, bool), param.Wk.diagonal() > 0
    shape = np.eye(param.nx, dtype=bool) | (not param.DiagonalA)
    free[at["Ak"]] = (param.UpdateStateParam == 1) & shape & noisy[:, None]
    free[at["Bk"]] = (param.UpdateStateParam in (1, 2)) & noisy[:, None]
    free[at["Wk"].diagonal()] = (param.UpdateStateNoise > 0) & noisy
    free[at["X0"]] = param.UpdateStateX0 > 0
    free[at["Ck"]] = param.UpdateCModelParam * param.cLinkUpdate > 0
    free[at["Dk"]] = param.UpdateCModelParam > 0
    free[at["Vk"]] = param.UpdateCModelNoise > 0
    free[at["S"]] = param.UpdateCModelShift > 0
    free[at["Ek"]] = param.UpdateDModelParam * param.dLinkUpdate > 0
    free[at["Fk"]] = param.UpdateDModelParam > 0
    return free


class Translation:
    """With `learning`, `Param`'s flags say what is free; without, nothing is."""

    def __init__(
        self, param: Parameters, continuous: int, binary: int, censored: bool, learning: bool
    ) -> None:
        fields = [np.asarray(getattr(param, name)) for name in ENTRIES]
        shapes = tuple(field.shape for field in fields)
        self.param, self.at = param, (at := places(shapes))
        self.flat = flat = np.concatenate(fields, axis=None)
        free = _learnt(param, at, len(flat)) if learning else np.zeros(len(flat), bool)
        ties = _hybrid_ties(param, at) if learning and param.UpdateStateParam == 3 else ()
        present = free | (flat != 0)
        present[at["X0"]] = present[at["W0"].diagonal()] = True
        present[at["W0"][np.tri(param.nx, k=-1, dtype=bool)]] = False
        present[at["Ck"]] &= continuous > 0
        present[at["Dk"]] &= continuous * param.cConstantUpdate > 0
        present[at["Vk"]] = continuous > 0
        present[at["S"]] &= continuous == GAMMA
        present[at["Ek"]] &= binary > 0
        present[at["Fk"]] &= binary * param.dConstantUpdate > 0
        rates: dict[str, float] = {}  # each starts from its entry in Ak
        for tie in ties:
            present[tie.entry] = False
            rates.setdefault(tie.rate, (flat[tie.entry] - tie.offset) * tie.sign)
        self.present, self.rates = present.nonzero()[0], list(rates)
        self.theta = np.concatenate([flat[present], list(rates.values())])
        self.free = np.concatenate([free[present], np.ones(len(rates), bool)])
        self.structure = Structure(
            continuous, binary, censored, shapes, tuple(param.xM.ravel().tolist()),
            tuple(param.cLinkMap.tolist()), tuple(param.dLinkMap.tolist()),
            tuple(self.present.tolist()), ties,
        )  # fmt: skip

    @classmethod
    def of(cls, param: Parameters, trials: Trials, learning: bool = False) -> "Translation":
        return cls(param, trials.continuous, trials.binary, bool(trials.censored.any()), learning)

    def positions(self, entries: np.ndarray) -> np.ndarray:
        """Where in θ these entries lie, if they are parameters."""
        return np.flatnonzero(np.isin(self.present, entries))

    def jacobian(self) -> np.ndarray:
        """The flat vector's derivative by θ."""
        matrix, n = np.zeros((len(self.flat), len(self.theta))), len(self.present)
        matrix[self.present, np.arange(n)] = 1
        for tie in self.structure.ties:
            matrix[tie.entry, n + self.rates.index(tie.rate)] = tie.sign
        return matrix

    def to_param(self, theta: np.ndarray) -> Parameters:
        flat, n = self.flat.copy(), len(self.present)
        flat[self.present] = theta[:n]
        for tie in self.structure.ties:
            flat[tie.entry] = tie.offset + tie.sign * theta[n + self.rates.index(tie.rate)]
        param = replace(self.param, **{name: flat[at] for name, at in self.at.items()})
        param.W0 = np.triu(param.W0) + np.triu(param.W0, 1).T
        param.Dk, param.Fk = param.Dk * param.cConstantUpdate, param.Fk * param.dConstantUpdate
        return param

    def design(self, trials: Trials) -> Design:
        table = pd.DataFrame(trials.columns())
        return build_design(model_of(self.structure), table)

    def start(self, trials: Trials, free: np.ndarray) -> tuple[Design, Start]:
        """The design with these free parameters and the toolbox's bounds, and a start in them."""
        design = self.design(trials)
        lower, upper = design.parameters.lower.copy(), design.parameters.upper.copy()
        if trials.continuous == GAMMA:
            shape, shift = self.positions(self.at["Vk"]), self.positions(self.at["S"])
            lower[shape], upper[shape] = GAMMA_SHAPE
            lower[shift], upper[shift] = 0, _GREATEST_SHIFT * np.nanmin([*trials.Yn, np.inf])
        theta = np.where(free, self.theta.clip(lower, upper), self.theta)
        design = design.with_parameters(lower=lower, upper=upper, start=theta, free=free)
        return design, Start(theta.copy(), starting_values(design).scale)

    def rules(self) -> tuple[Update, Update]:
        """The updates of ordinary and of censored trials, which the toolbox numbers oppositely."""
        return (
            "mode" if self.param.UpdateMode == 1 else "one_step",
            "mode" if self.param.censor_update_mode == 2 else "one_step",
        )

    def predictions(
        self, design: Design, theta: np.ndarray, states: Moments
    ) -> tuple[np.ndarray, np.ndarray]:
        """The means of Yn, less any shift, and of Yb, when the state is at its mean."""
        eta = design.engine.predictors(theta, states)[1:, :, 0]
        by_name = dict(zip(design.model.observations, eta.T, strict=True))
        continuous, binary = by_name.get("Yn", empty()), by_name.get("Yb", empty())
        if self.structure.continuous == GAMMA:
            continuous = np.exp(continuous)
        return continuous, np.exp(-np.logaddexp(0, -binary))


def _sum(terms: list[list[str]]) -> str:
    """A sum of products. A product with an absent factor is left out."""
    return " + ".join(" * ".join(f for f in term if f != "1") for term in terms if all(term)) or "0"


def document(structure: Structure) -> dict[str, Any]:
    """The model, with its parameters in θ's order and as yet without numbers."""
    at, present = places(structure.shapes), set(structure.present)
    labels = {
        int(entry): "_".join([name, *(str(i + 1) for i in index)])
        for name, entries in at.items()
        for index, entry in np.ndenumerate(entries)
        if entry in present
    }
    parameters: dict[str, dict[str, float]] = {label: {} for label in labels.values()}
    for tie in structure.ties:
        parameters[tie.rate] = {}
        labels[tie.entry] = tie.rate if tie.sign > 0 else f"({tie.offset} - {tie.rate})"
    name = {
        field: np.array([labels.get(entry, "") for entry in entries.ravel().tolist()], object)
        .reshape(entries.shape)
        .tolist()
        for field, entries in at.items()
    }
    states = [f"x{i + 1}" for i in range(len(name["X0"]))]
    mapped = [
        _sum([[{0: "", 1: "1"}.get(w, repr(w)), x] for w, x in zip(row, states, strict=True)])
        for row in np.reshape(structure.xM, (-1, len(states))).tolist()
    ]

    def predictor(loadings: str, links: tuple[int, ...], weights: str, inputs: str) -> str:
        return _sum(
            [
                [loading, f"{inputs}{link}" if link else "1", z if z in states else f"({z})"]
                for loading, link, z in zip(name[loadings], links, mapped, strict=True)
            ]
            + [[weight, f"{inputs}{i + 1}"] for i, weight in enumerate(name[weights])]
        )

    observations: dict[str, dict[str, Any]] = {}
    if structure.continuous:
        observations["Yn"] = (
            {"family": "gamma", "shape": "Vk", "shift": name["S"] or None}
            if structure.continuous == GAMMA
            else {"family": "normal", "variance": "Vk"}
        ) | {"predictor": predictor("Ck", structure.cLink, "Dk", "In")}
        if structure.censored:
            observations["Yn"]["censor"] = {"above": "censor_time"}
    if structure.binary:
        choice = predictor("Ek", structure.dLink, "Fk", "Ib")
        observations["Yb"] = {"family": "bernoulli", "predictor": choice}
    return {
        "parameters": parameters,
        "initial_at": "before",
        "states": {
            state: {
                "next": _sum(
                    [[a, x] for a, x in zip(name["Ak"][i], states, strict=True)]
                    + [[b, f"lead(Uk{j + 1})"] for j, b in enumerate(name["Bk"][i])]
                ),
                "noise": name["Wk"][i][i] or "0",
                "initial": {"mean": name["X0"][i], "variance": name["W0"][i][i]},
            }
            for i, state in enumerate(states)
        },
        "initial_covariance": [
            {"states": [states[i], states[j]], "covariance": label}
            for i, row in enumerate(name["W0"])
            for j, label in enumerate(row)
            if label and i < j
        ],
        "observations": observations,
    }


@lru_cache(maxsize=64)
def model_of(structure: Structure) -> Model:
    """Its parameters are declared fixed, at 0: θ brings their values, and `start` frees them."""
    written = document(structure)
    written["parameters"] = {name: {"value": 0.0} for name in written["parameters"]}
    return Model(written, "toolbox")
