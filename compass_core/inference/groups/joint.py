"""One joint fit of common and `by: subject` parameters, at a cost linear in the subjects.

Given the common parameters c, each subject is a small fit of its own. Around its optimum û a
subject's estimates follow c as û + R (c − ĉ), with R = H_uu⁻¹ H_uc. The likelihood along those
lines is a function of c alone. It lies under the profile likelihood and touches it at ĉ, with the
same curvature: the Schur complement. So the search alternates, and never descends: maximise that
function, refit the subjects, draw the lines anew.
"""

import math
from functools import cached_property
from typing import Any

import numpy as np

from ...model.design import Design
from ..intervals import Maximum, default_intervals, profile_interval
from ..objective import search_space, with_priors
from ..optimise import Point, ascend, invert, maximise, spectrum
from ..options import Settings
from ..search import Search, search
from ..space import Objective, SearchSpace
from ..starts import starting_values
from ..uncertainty import FIXED, NOT_CONVERGED, NOT_IDENTIFIED, OK, Estimate, assess, without_errors
from .blocks import Blocks, own_blocks
from .members import Member, members_of

_ROUNDS = 200
_GAIN = 1e-7  # in the log-likelihood over a round, below which the search has ended
_ABSORBED = 1e5  # subjects' parameters inflate a common one's variance this much: they replace it


class _Subject:
    """One subject's own parameters, as a function of the common ones."""

    def __init__(
        self, member: Member, index: np.ndarray, common: np.ndarray, settings: Settings
    ) -> None:
        self.member, given = member, member.design.parameters
        self.shared = np.flatnonzero(np.isin(member.places, index))  # where `common` lies in its θ
        free, start = given.free.copy(), given.start.copy()
        free[self.shared], start[self.shared] = False, common
        design = member.design.with_parameters(free=free, start=start)
        self.start = starting_values(design)
        if settings.starts != 1 or design.engine.score(self.start.theta, 1.0)[0] == -math.inf:
            found = search(design, self.start, settings)  # which explains an invalid start
            self.start = self.start._replace(theta=found.estimate.theta)
        self.space, self.iterations = search_space(design, *self.start), settings.iterations
        self.u, self.anchor = np.zeros(self.space.size), common
        self.response = np.zeros((len(self.u), len(common)))  # R, in u
        self.inverse = np.eye(len(self.u))

    def at(
        self, common: np.ndarray, u: np.ndarray, share: float
    ) -> tuple[float, np.ndarray, np.ndarray]:
        """The objective, and its gradients by u and by the common parameters."""
        space = self.space
        space.theta[self.shared] = common
        value, gradient = space.objective(space.visit(u), share)
        return value, gradient[space.index] * space.slope, gradient[self.shared]

    def line(self, common: np.ndarray) -> np.ndarray:
        return self.u + self.response @ (common - self.anchor)

    def along_line(self, common: np.ndarray, share: float) -> tuple[float, np.ndarray]:
        value, by_u, by_common = self.at(common, self.line(common), share)
        return value, by_common + by_u @ self.response

    def at_best(self, common: np.ndarray, share: float) -> tuple[float, np.ndarray]:
        """The profile likelihood. The search starts off `u`, which on a bound has no slope."""
        starts = (self.line(common), self.u + 0.03)
        point = max((Point(u, *self.at(common, u, 0.1)[:2]) for u in starts), key=lambda p: p.value)
        if point.value > -math.inf:
            point = ascend(self.space, point, self.inverse.copy(), [], 100, 1e-6)
        value, _, gradient = self.at(common, point.u, share)
        return value, gradient

    def refit(self, common: np.ndarray, steps: np.ndarray) -> float:
        """Maximise at `common`, and draw the line there by differences over `steps`."""
        self.u, self.anchor = self.line(common), common.copy()
        self.space.theta[self.shared] = common
        if len(self.u):
            self.optimum = maximise(self.space, self.iterations, self.u)
            self.u = self.optimum.point.u
            ridge = 1e-5 * np.eye(len(self.u))
            self.inverse = invert(*spectrum(self.optimum.information + ridge), 1e-5)
        value, by_u, self.gradient = self.at(common, self.u, 0.0)
        cross, self.direct = np.zeros_like(self.response), np.zeros((len(common),) * 2)
        for j in np.flatnonzero(self.member.present[self.shared]):
            moved = common.copy()
            moved[j] += steps[j]
            reached, moved_by_u, gradient = self.at(moved, self.u, 0.001)
            if reached > -math.inf:
                cross[:, j] = (moved_by_u - by_u) / steps[j]
                self.direct[:, j] = (self.gradient - gradient) / steps[j]
        self.response = (
            self.inverse @ cross if len(self.u) and self.optimum.converged else 0 * cross
        )
        self.information = self.direct - cross.T @ self.response  # its share of the complement
        return value

    def assess(self) -> tuple[Estimate, np.ndarray]:
        """Its estimate given the common parameters, and R in θ."""
        space = self.space
        space.theta[self.shared] = self.anchor
        theta = space.visit(self.u).copy()
        response = np.zeros((len(theta), len(self.anchor)))
        response[space.index] = space.slope[:, None] * self.response
        if not len(self.u):
            return without_errors(theta, 0.0, space.index, FIXED), response
        return assess(space, self.optimum), response


class SubjectSum:
    """The likelihood as a sum over subjects. `start` overrides the design's."""

    def __init__(self, design: Design, settings: Settings, start: np.ndarray | None = None) -> None:
        given, spec = design.parameters, design.model.spec
        if start is not None:
            design = design.with_parameters(free=given.free, start=start)
        self.design, members = design, members_of(design, design.model)
        own = np.zeros(len(given.free), bool)
        for name, span in given.spans.items():
            own[span] = spec.parameters[name].by == "subject"
        self.own = np.flatnonzero(own[members[0].places])  # in a subject's θ
        self.own_index = np.array([member.places[self.own] for member in members])
        self.index = np.flatnonzero(given.free & ~own)
        common, scale = self._common_start(members)
        self.subjects = [_Subject(member, self.index, common, settings) for member in members]
        self.priors = with_priors(
            design.with_parameters(free=given.free & ~own, start=given.start),
            lambda theta, share: (0.0, np.zeros(len(theta))),
        )
        self.bounds = given.lower[self.index], given.upper[self.index]
        self.space = SearchSpace(
            self._summed(_Subject.along_line), common, given.free[self.index], *self.bounds, scale
        )

    def _common_start(self, members: list[Member]) -> tuple[np.ndarray, np.ndarray]:
        """The median of the subjects' own starting values, and of their scales."""
        if not len(self.index):
            return np.empty(0), np.empty(0)
        shared = np.isin(members[0].places, self.index)
        starts = np.array([starting_values(member.design) for member in members])[:, :, shared]
        present = np.array([member.present[shared] for member in members])
        middle = [
            np.sort(starts[shown, :, j], axis=0)[shown.sum() // 2]
            for j, shown in enumerate(present.T)
        ]
        common, scale = np.array(middle).T.copy()
        return common, scale

    def _summed(self, term: Any) -> Objective:
        def objective(common: np.ndarray, share: float) -> tuple[float, np.ndarray]:
            theta = np.zeros(len(self.design.parameters.free))
            theta[self.index] = common
            total, gradient = self.priors(theta, share)
            values, gradients = zip(*(term(s, common, share) for s in self.subjects), strict=True)
            return total + math.fsum(values), gradient[self.index] + np.sum(gradients, axis=0)

        return objective

    def _steps(self, common: np.ndarray, unit: np.ndarray) -> np.ndarray:
        """For differences, each away from the nearer bound."""
        lower, upper = self.bounds
        steps = 1e-4 * np.maximum(np.abs(self.space.slope), 0.01 * unit)
        return np.where(upper - common < common - lower, -steps, steps)

    def terms(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """By the common parameters at their start, with the subjects' own profiled out: each
        subject's score and information, and the total information, that of any priors included."""
        common, priors = self.design.parameters.start[self.index], self._summed(lambda *_: (0, 0))
        self.space.visit(np.zeros(self.space.size))
        steps = self._steps(common, np.abs(self.space.slope))
        for subject in self.subjects:
            subject.refit(common, steps)
        scores = np.array([subject.gradient for subject in self.subjects])
        information = np.array([subject.information for subject in self.subjects])
        information = (information + information.mT) / 2
        of_priors = (priors(common, 0.0)[1] - priors(common + steps, 0.0)[1]) / steps
        return scores, information, information.sum(axis=0) + np.diag(of_priors)


class Joint(SubjectSum):
    """The search, and what it leaves for intervals."""

    def __init__(self, design: Design, settings: Settings, start: np.ndarray | None = None) -> None:
        super().__init__(design, settings, start)
        self.trace: list[float] = []
        self.common = self._search(min(settings.iterations, _ROUNDS))

    def _refit(self, common: np.ndarray, unit: np.ndarray) -> None:
        steps = self._steps(common, unit)
        refitted = self._summed(lambda own, common, _: (own.refit(common, steps), own.gradient))
        self.trace.append(refitted(common, 0.0)[0])

    def _search(self, rounds: int) -> Estimate:
        space, u = self.space, np.zeros(self.space.size)
        common = space.visit(u).copy()
        unit = np.abs(space.slope)
        self._refit(common, unit)
        if not space.size:
            return without_errors(common, self.trace[-1], space.index, OK)
        for _ in range(rounds):
            optimum = maximise(space, 30, u)
            u = optimum.point.u
            if optimum.point.value - self.trace[-1] < _GAIN:
                break
            self._refit(space.visit(u).copy(), unit)
        else:
            optimum = optimum._replace(converged=False)
        estimate = assess(space, optimum)
        self._refit(estimate.theta, unit)
        direct = sum(subject.direct.diagonal() for subject in self.subjects)
        for j in np.flatnonzero(estimate.covariance.diagonal() * direct > _ABSORBED):
            estimate.status[j] = NOT_IDENTIFIED
            estimate.covariance[j] = estimate.covariance[:, j] = math.nan
        self.unit = unit
        return estimate._replace(value=self.trace[-1])

    @cached_property
    def assessed(self) -> list[tuple[Estimate, np.ndarray]]:
        """Each subject's estimate and R. What follows an unsound common parameter is unsound."""
        results = [subject.assess() for subject in self.subjects]
        for j, unsound in enumerate(self.common.status):
            for estimate, response in results if unsound in (NOT_IDENTIFIED, NOT_CONVERGED) else ():
                moved = np.abs(response[:, j]) * self.unit[j]
                follows = moved > 0.01 * np.sqrt(estimate.covariance.diagonal())
                for i in np.flatnonzero(follows):
                    estimate.status[i] = unsound
        return results

    def found(self) -> Search:
        given, own = self.design.parameters, self.own
        theta, status = given.start.copy(), np.full(len(given.start), FIXED, object)
        theta[self.index], status[self.index] = self.common.theta, self.common.status
        estimates, responses = zip(*self.assessed, strict=True)
        own_index = self.own_index
        theta[own_index] = [estimate.theta[own] for estimate in estimates]
        status[own_index] = [[estimate.status[i] for i in own] for estimate in estimates]
        local = self.subjects[0].member.design.parameters.labels
        blocks: Any = Blocks(
            len(theta),
            [given.labels[i] for i in self.index],
            self.index,
            [local[i] for i in own],
            own_index,
            self.common.covariance,
            *own_blocks(
                np.array([estimate.covariance[np.ix_(own, own)] for estimate in estimates]),
                np.array(responses)[:, own],
                self.common.covariance,
                status[own_index] == OK,
            ),
        )
        value = self.trace[-1]
        return Search(Estimate(theta, value, blocks, status.tolist()), self.trace, [value])

    def common_problem(self) -> tuple[SearchSpace, Estimate]:
        """The profile likelihood of the common parameters, and its maximum."""
        theta, profile = self.common.theta, self._summed(_Subject.at_best)
        free = np.ones(len(theta), bool)
        return SearchSpace(profile, theta, free, *self.bounds, self.space.scale), self.common

    def subject_problem(self, i: int) -> tuple[SearchSpace, Estimate]:
        """One subject's likelihood, with the rest of the group as a quadratic in what is common."""
        subject, (estimate, response) = self.subjects[i], self.assessed[i]
        sound = np.array(self.common.status, object) == OK
        block, shared = np.ix_(sound, sound), subject.shared[sound]
        covariance, response = self.common.covariance[block], response[:, sound]
        others = np.linalg.inv(covariance) - subject.information[block]

        def objective(theta: np.ndarray, share: float) -> tuple[float, np.ndarray]:
            value, gradient = subject.space.objective(theta, share)
            away = theta[shared] - subject.anchor[sound]
            gradient[shared] -= subject.gradient[sound] + others @ away
            return value - away @ (subject.gradient[sound] + others @ away / 2), gradient

        given, scale = subject.member.design.parameters, subject.start.scale.copy()
        free = np.array(estimate.status, object) != FIXED
        free[shared], scale[shared] = True, self.space.scale[sound]
        status, conditional = np.array(estimate.status, object), np.nan_to_num(estimate.covariance)
        status[shared], response[shared] = OK, np.eye(len(shared))
        marginal = conditional + response @ covariance @ response.T
        marginal[status != OK] = marginal[:, status != OK] = math.nan
        space = SearchSpace(objective, estimate.theta, free, given.lower, given.upper, scale)
        return space, estimate._replace(covariance=marginal, status=status.tolist())


def in_blocks(design: Design, settings: Settings) -> bool:
    """Whether subjects have parameters of their own, and nothing but parameters in common."""
    spec = design.model.spec
    return (
        any(parameter.by == "subject" for parameter in spec.parameters.values())
        and len(design.table.subjects) > 1
        and (settings.method, settings.gap) == ("accelerated", None)
        and not any(state.common for state in spec.states.values())
    )


class JointMaximum(Maximum):
    def __init__(self, design: Design, estimate: Estimate, joint: Joint) -> None:
        super().__init__(design, estimate)
        self.joint = joint

    @cached_property
    def scale(self) -> np.ndarray:
        scale = np.full(len(self.estimate.theta), math.inf)
        for subject in self.joint.subjects:
            scale[subject.member.places] = subject.start.scale
        scale[self.joint.index] = self.joint.space.scale
        return scale

    def intervals(self) -> np.ndarray:
        joint, limits = self.joint, np.full((len(self.estimate.theta), 2), math.nan)
        limits[joint.index] = default_intervals(*joint.common_problem())
        for i, index in enumerate(joint.own_index):
            limits[index] = default_intervals(*joint.subject_problem(i))[joint.own]
        return limits

    def profile_interval(self, index: int, level: float) -> tuple[float, float]:
        joint = self.joint
        if index in joint.index:
            return profile_interval(
                *joint.common_problem(), int(np.argmax(joint.index == index)), level
            )
        subject, own = np.argwhere(joint.own_index == index)[0]
        return profile_interval(*joint.subject_problem(subject), joint.own[own], level)
