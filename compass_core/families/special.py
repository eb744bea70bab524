"""Special functions in logs. scipy's cannot be called from kernels that are cached on disk."""

import math
from statistics import NormalDist

from ..compiled import routine

LOG_TWO_PI = math.log(2 * math.pi)


@routine
def normal_tail(z: float) -> tuple[float, float, float]:
    """log Φ(z) and its first two derivatives."""
    log_density = -0.5 * (z * z + LOG_TWO_PI)
    if z > -6:
        beyond = 0.5 * math.erfc(abs(z) / math.sqrt(2))
        log_mass = math.log1p(-beyond) if z > 0 else math.log(beyond)
        hazard = math.exp(log_density - log_mass)
        return log_mass, hazard, -hazard * (hazard + z)
    excess = 0.0  # hazard + z, by Laplace's continued fraction, free of cancellation
    for term in range(30, 0, -1):
        excess = term / (excess - z)
    hazard = excess - z
    return log_density - math.log(hazard), hazard, -hazard * excess


@routine
def log_gamma_tail(
    shape: float, x: float, log_front: float, front_slope: float, upper: bool
) -> tuple[float, float]:
    """The log of a regularised incomplete gamma function, and its derivative by the shape.

    `log_front` is log(xᵃ e⁻ˣ / Γ(a)), and `front_slope` is its derivative by a.
    """
    if x < shape + 1:  # the power series of the lower tail
        term = total = harmonic = 1 / shape
        slope = -term * harmonic
        for i in range(1, 100_000):
            inverse = 1 / (shape + i)
            term *= x * inverse
            harmonic += inverse
            total += term
            slope -= term * harmonic
            if not term > 1e-14 * total:
                break
        slope /= total
    else:  # Legendre's continued fraction for the upper tail, by Lentz's method
        b = x + 1 - shape
        total = d = slope = d_slope = 1 / b  # each slope is that of a logarithm
        over_c = c_slope = 0.0
        for i in range(1, 100_000):
            a = i * (shape - i)
            b += 2
            c, next_d = b + a * over_c, 1 / (b + a * d)
            d_slope, d = (1 - d * (i + a * d_slope)) * next_d, next_d
            c_slope, over_c = (over_c * (i - a * c_slope) - 1) / c, 1 / c
            total *= c * d
            slope += c_slope + d_slope
            if not abs(c * d - 1) + abs(c_slope + d_slope) > 1e-13:
                break
    if upper != (x < shape + 1):
        return log_front + math.log(total), front_slope + slope
    other = math.exp(log_front) * total
    return math.log1p(-other), (front_slope + slope) * other / (other - 1)


@routine
def log_minus_digamma(x: float) -> float:
    """log x − ψ(x)."""
    shifted, total = x, 0.0
    while 0 < shifted < 10:
        total += 1 / shifted
        shifted += 1
    u = 1 / (shifted * shifted)
    series = u * (1 / 12 - u * (1 / 120 - u * (1 / 252 - u * (1 / 240 - u / 132))))
    return total + math.log(x / shifted) + 0.5 / shifted + series


def critical_value(level: float) -> float:
    return NormalDist().inv_cdf(0.5 + level / 2)
