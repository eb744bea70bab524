"""Observation families. Each gives one function of the mean μ and variance s of its predictor,

    log Z(μ, s) = log ∫ p(y | η) N(η; μ, s) dη,

with its derivatives. At s = 0 that is the log density itself. `side` is 0 for an observed value,
and +1 or −1 for one known to lie above or below y. A lognormal's y is already a logarithm, and a
gamma's has its shift taken off. The integrals use the trapezoid rule, which converges
geometrically on smooth integrands; they are good to about 1e-8.
"""

import math

from .compiled import inlined, routine
from .special import LOG_TWO_PI, log_gamma_tail, log_minus_digamma, normal_tail

NORMAL, LOGNORMAL, GAMMA, BERNOULLI = range(4)
PROBABILITY = 4  # a Bernoulli without a link, which only simulation draws

# log Z, its first and second derivatives by μ, and its derivative by the variance or shape.
Tilted = tuple[float, float, float, float]

Shape = tuple[float, float, float]  # a gamma's a, with log(aᵃ / Γ(a)) and log a − ψ(a)

_STRETCH = 0.08  # how fast quadrature nodes spread out with distance from their centre


@inlined
def is_gaussian(family: int, side: float) -> bool:
    return family <= LOGNORMAL and side == 0


@routine
def _normal(side: float, y: float, noise: float, mean: float, variance: float) -> Tilted:
    precision = 1 / (noise + variance)
    if side == 0:
        slope, curvature = (y - mean) * precision, -precision
        log_z = 0.5 * (math.log(precision) - LOG_TWO_PI - (y - mean) * slope)
    else:
        scale = side * math.sqrt(precision)
        log_z, slope, curvature = normal_tail((mean - y) * scale)
        slope, curvature = slope * scale, curvature * precision
    return log_z, slope, curvature, 0.5 * (slope * slope + curvature)


@inlined
def _bernoulli(sign: float, mean: float, variance: float) -> Tilted:
    """Evenly spaced nodes, whose odds and weights follow from their neighbours' by products."""
    sd = math.sqrt(variance)
    if sd < 0.875:
        step, ratio = 0.8, math.exp(-0.32)
    else:
        step = 0.7 / sd
        ratio = math.exp(-0.5 * step * step)
    up = math.exp(sd * step)
    down, shrink = 1 / up, ratio * ratio
    high = low = math.exp(-sign * mean)  # the odds against the choice that was made
    p = 1 / (1 + high)
    weight, total, mass, first, second = 1.0, 1.0, p, p * p * high, p * p * p * high
    for _ in range(int((6.4 + sd) / step) if sd > 0 else 0):
        weight *= ratio
        ratio *= shrink
        high *= up
        low *= down
        both = 1 / ((1 + high) * (1 + low))
        p, q = both * (1 + low), both * (1 + high)
        slope_p, slope_q = p * p * high, q * q * low
        total += 2 * weight
        mass += weight * (p + q)
        first += weight * (slope_p + slope_q)
        second += weight * (slope_p * p + slope_q * q)
    slope = first / mass
    curvature = slope - 2 * second / mass - slope * slope
    return min(math.log(mass / total), 0.0), sign * slope, min(curvature, 0.0), 0.0


@inlined
def _log_density(family: int, side: float, shape: Shape, z: float) -> Tilted:
    """As `tilted` at s = 0, for z = edge − η. A gamma's density lacks its factor 1 / y."""
    if family == BERNOULLI:
        odds = math.exp(-abs(z))
        against = (1.0 if side * z > 0 else odds) / (1 + odds)
        return -max(side * z, 0.0) - math.log1p(odds), side * against, -odds / (1 + odds) ** 2, 0.0
    a, log_front, front_slope = shape
    x = a * math.exp(min(z, 600.0))
    log_density = log_front + a * z - x
    if side == 0:
        return log_density, x - a, -x, front_slope + z + 1 - x / a
    log_tail, by_shape = log_gamma_tail(a, x, log_density, front_slope + z, side > 0)
    if side > 0 and x > 1e4 * (a + 1):  # the ratio below would cancel
        return log_tail, x - a + 1, -x, by_shape + 1 - x / a
    slope = side * math.exp(log_density - log_tail)
    return log_tail, slope, min(slope * (x - a - slope), 0.0), by_shape - slope / a


@routine
def _mode(
    family: int, side: float, shape: Shape, edge: float, variance: float
) -> tuple[float, float, float]:
    """The mode of density × N(0, variance): its place, log height and SD. Safeguarded Newton."""
    x, low, high, radius = 0.0, -math.inf, math.inf, 2.0
    for _ in range(200):
        log_density, slope, curvature, _ = _log_density(family, side, shape, edge - x)
        narrowing = 1 / (1 - variance * curvature)
        step = (variance * slope - x) * narrowing
        if not step * step > 1e-2 * min(variance * narrowing, 1e-2):
            break
        low, high = (x, high) if step > 0 else (low, x)
        if abs(step) > 0.9:  # on a gamma's wall, Newton's steps stay near 1
            step = math.copysign(radius, step)
            radius *= 2
        x = x + step if low < x + step < high else 0.5 * (low + high)
    return x, log_density - 0.5 * x * x / variance, math.sqrt(variance * narrowing)


@routine
def _integrate(family: int, side: float, a: float, edge: float, variance: float) -> Tilted:
    """Quadrature outward from the mode, in x = η − μ. The density turns at x = `edge`."""
    shape = a, a * math.log(a) - math.lgamma(a), log_minus_digamma(a)
    if variance < 1e-18:
        return _log_density(family, side, shape, edge)
    mode, peak, sd = _mode(family, side, shape, edge, variance)
    sharpness = 0.7 if family == BERNOULLI else min(0.35, 0.7 / math.sqrt(a))
    step = min(sharpness, 0.7 * sd)
    # A step-like density needs its finest nodes at the edge, unless the mass lies far from there.
    centre = edge if side != 0 and sharpness < sd > abs(mode - edge) / 8 else mode
    nearest = math.exp(_STRETCH * round(math.asinh((mode - centre) * _STRETCH / step) / _STRETCH))
    mass = first = second = slopes = cross = by_shape = 0.0
    for growth in (math.exp(_STRETCH), math.exp(-_STRETCH)):
        stretch = nearest if growth > 1 else nearest * growth
        for _ in range(2000):
            x = centre + 0.5 * step / _STRETCH * (stretch - 1 / stretch)
            log_density, slope, _, shape_slope = _log_density(family, side, shape, edge - x)
            weight = math.exp(log_density - 0.5 * x * x / variance - peak)
            weight *= stretch + 1 / stretch
            if not weight > 1e-11 * mass:
                break
            mass += weight
            first += weight * (x - mode)
            second += weight * (x - mode) ** 2
            slopes += weight * slope
            cross += weight * (x - mode) * slope
            by_shape += weight * shape_slope
            stretch *= growth
    log_z = peak + math.log(0.5 * mass * step / math.sqrt(2 * math.pi * variance))
    first /= mass
    if sd * sd < 0.5 * variance:  # informative: the moments themselves are the accurate form
        slope = (mode + first) / variance
        curvature = ((second / mass - first * first) / variance - 1) / variance
    else:  # Stein's identity, which does not cancel as the variance shrinks
        slope = slopes / mass
        curvature = (cross / mass - first * slope) / variance
    return log_z, slope, min(curvature, 0.0), by_shape / mass


@routine
def tilted(
    family: int, side: float, y: float, dispersion: float, mean: float, variance: float
) -> Tilted:
    """log Z(mean, variance) and its derivatives; NaN where the parameters are invalid."""
    if not abs(mean) + variance + dispersion < 1e150:
        return math.nan, math.nan, math.nan, math.nan
    if family <= LOGNORMAL:
        return _normal(side, y, dispersion, mean, variance)
    if family == BERNOULLI:
        if variance < 25 and abs(mean) < 100:
            return _bernoulli(2 * y - 1, mean, variance)
        log_z, slope, curvature, _ = _integrate(family, 2 * y - 1, 1.0, -mean, variance)
        return min(log_z, 0.0), slope, curvature, 0.0
    if y <= 0 or not 0 < dispersion < 1e9:
        return 0.0 if side > 0 and y <= 0 else math.nan, 0.0, 0.0, 0.0
    log_y = math.log(y)
    log_z, slope, curvature, by_shape = _integrate(family, side, dispersion, log_y - mean, variance)
    return log_z - (log_y if side == 0 else 0.0), slope, curvature, by_shape


@inlined
def shift_score(side: float, y: float, slope: float) -> float:
    """A gamma's derivative by y, which follows from that by μ since it is a scale family."""
    return 0.0 if y <= 0 else -(slope + (1.0 if side == 0 else 0.0)) / y


@routine
def expected_log_density(
    family: int, side: float, y: float, dispersion: float, mean: float, variance: float
) -> Tilted:
    """As `tilted`, but for ∫ log p(y | η) N(η; mean, variance) dη."""
    if family <= GAMMA and side == 0:
        at = mean - 0.5 * variance if family == GAMMA else mean
        value, slope, curvature, by_dispersion = tilted(family, side, y, dispersion, at, 0.0)
        lost = 0.5 * variance * (dispersion if family == GAMMA else 1 / dispersion)
        by_dispersion += (-lost if family == GAMMA else lost) / dispersion
        return value - lost, slope, curvature, by_dispersion
    sd = math.sqrt(variance)
    if not sd < 1e150:
        return math.nan, math.nan, math.nan, math.nan
    sharpness = 0.8
    if family != BERNOULLI:
        sharpness = 0.5 * math.sqrt(dispersion if family != GAMMA else 1 / max(dispersion, 2.0))
    step = max(min(0.9, sharpness / sd), 0.005)
    reach = int((6.5 + (min(sd, 10.0) if family == GAMMA else 0.0)) / step) if sd > 0 else 0
    total = value = slope = curvature = by_dispersion = 0.0
    for node in range(-reach, reach + 1):
        weight = math.exp(-0.5 * (node * step) ** 2)
        here = tilted(family, side, y, dispersion, mean + sd * node * step, 0.0)
        total += weight
        value += weight * here[0]
        slope += weight * here[1]
        curvature += weight * here[2]
        by_dispersion += weight * here[3]
    return value / total, slope / total, curvature / total, by_dispersion / total
