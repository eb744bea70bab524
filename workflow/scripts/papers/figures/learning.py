"""Associative learning."""

import numpy as np
import xarray as xr

from compass_core.plots.style import BLUE, GREY, VERMILION, log_scale, new_figure, styled
from compass_core.study.sections import Heading, Plot, Section
from compass_core.study.study import Study

from .common import example_fit, fits_of, legend_below

NEAR = 0.01  # of the greatest log-likelihood
NAMES = {"em": "plain EM", "accelerated": "BFGS"}
UNITS = {"rt": "response time (s)", "learning": "learning state\n(log odds)"}
GAP = "log-likelihood below the best"
FLOOR = 1e-6


def section(study: Study, results: xr.Dataset) -> Section:
    yield Heading("Associative learning (Appendix B)")
    yield example(study)
    best = max(float(results[name].max()) for name in ("trace", "reached"))
    yield iterations(results["trace"], best, study.subjects[0])
    yield starts(results["reached"], best, results.attrs["iterations"])


def example(study: Study) -> Plot:
    if (truth := study.truth()) is None:
        return example_fit(study, "learning", UNITS)
    record = fits_of(study, "learning")[0]
    true_c0 = truth.set_index(["subject", "parameter"])["truth"][record.subject, "c0"]
    shift = true_c0 - record.load().estimates["c0"]
    trials = study.store.rows(record.subject)
    trials = trials.assign(true_learning=trials["true_learning"] + shift)
    plot = example_fit(study, "learning", UNITS, trials)
    note = f" It is shifted by {shift:+.2f}, the error in c0, since the data show only their sum."
    return plot._replace(caption=plot.caption + note)


@styled
def iterations(traces: xr.DataArray, best: float, subject: str) -> Plot:
    figure, ((values, gaps),) = new_figure(1, 2, sharex=True)
    words = []
    for (method, name), shade, dashes in zip(
        NAMES.items(), (VERMILION, BLUE), ("--", "-"), strict=True
    ):
        trace = traces.sel(algorithm=method).dropna("iteration").values
        steps, look = np.arange(1, len(trace)), {"color": shade, "linestyle": dashes}
        values.plot(steps, trace[1:], label=name, **look)
        gaps.plot(steps, np.maximum(best - trace[1:], FLOOR), **look)
        near = best - trace < NEAR
        words.append(
            f"{name} takes {near.argmax()}" if near.any() else f"{name} needs over {len(steps)}"
        )
    for axes, label in ((values, "log-likelihood"), (gaps, GAP)):
        log_scale(axes, "x")
        axes.set(xlabel="iteration", ylabel=label)
    log_scale(gaps)
    legend_below(figure)
    caption = (
        f"Subject {subject}: the log-likelihood by iteration, from one start. To come within "
        f"{NEAR} of the best, {best:.3f}, {' iterations and '.join(words)}."
    )
    return Plot("learning_iterations", figure, caption)


@styled
def starts(reached: xr.DataArray, best: float, most: int) -> Plot:
    figure, (row,) = new_figure(1, 2, sharex=True, sharey=True)
    words = []
    for axes, (method, name) in zip(row, NAMES.items(), strict=True):
        gap = best - reached.sel(algorithm=method)
        for start, shade, marker in (("GLM", BLUE, "o"), ("random", VERMILION, "x")):
            shown = np.maximum(gap.sel(start=start), FLOOR)
            label = f"{start} initial values"
            axes.plot(gap["first_drift"], shown, marker, color=shade, markersize=5, label=label)
        axes.axhline(NEAR, color=GREY, linewidth=0.6, linestyle=":")
        log_scale(axes, "x")
        log_scale(axes)
        axes.set(title=name, xlabel="state noise at the start (variance)")
        with_glm, without = (gap < NEAR).sum("first_drift").values
        words.append(f"{name} from {with_glm} with the GLM and {without} without")
    row[0].set_ylabel(GAP)
    legend_below(figure)
    caption = (
        f"The log-likelihood after at most {most} iterations, from {reached.sizes['first_drift']} "
        f"starts. The best is reached to within {NEAR} (dotted) by {', and by '.join(words)}. "
        f"Gaps under {FLOOR:g} are drawn there."
    )
    return Plot("learning_starts", figure, caption)
