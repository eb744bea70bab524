"""Special functions in logs. scipy's cannot be called from kernels that are cached on disk."""

import math

from .compiled import routine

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
def log_gamma_tail(shape: float, x: float, log_front: float, upper: bool) -> float:
    """The log of a regularised incomplete gamma function; `log_front` is log(xᵃ e⁻ˣ / Γ(a))."""
    if x < shape + 1:  # the power series of the lower tail
        term = total = 1 / shape
        for i in range(1, 100_000):
            term *= x / (shape + i)
            total += term
            if term < 1e-16 * total:
                break
    else:  # Legendre's continued fraction for the upper tail, by Lentz's method
        b = x + 1 - shape
        c, d = 1e300, 1 / b
        total = d
        for i in range(1, 100_000):
            a = i * (shape - i)
            b += 2
            d = 1 / (b + a * d)
            c = b + a / c
            total *= c * d
            if not abs(c * d - 1) > 1e-15:
                break
    log_tail = log_front + math.log(total)
    return math.log1p(-math.exp(log_tail)) if upper == (x < shape + 1) else log_tail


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
