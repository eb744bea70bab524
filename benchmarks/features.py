"""What each feature costs through its public call, at the usual size and at ten times it."""

import subprocess
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd

import compass_core as cc

from .fits import LEARNING
from .timing import seconds

GAMMA = {
    "parameters": {"rt_variance": None, "shape": {}, "shift": {}},
    "observations": {
        "rt": {"family": "gamma", "variance": None, "shape": "shape", "shift": "shift"}
    },
}
HYBRID = {"critic_rate": 0.1, "actor_rate": 0.4, "q_rate": 0.3, "mixing": 0.4}
COMPILE = "from compass_core.study.steps.kernels import compile_for; compile_for('fitting')"


def learner(trials, model="learning", **changes):
    truth = LEARNING | {"drift": 8 / trials, "b1": -0.2} | changes
    truth = {name: truth[name] for name in cc.load_model(model).spec.parameters}
    return cc.simulate(model, parameters=truth, trials=trials, seed=201)


def fitting(model, table, **options):
    return lambda: cc.fit(model, table, **options).std_errors


def rt_and_choice(trials, family="lognormal", censored=0.0):
    model = cc.load_model("learning").update(GAMMA if family == "gamma" else {})
    table = learner(trials, model, shape=6, shift=0.2)
    if censored:
        censor = {"above": table["rt"].quantile(1 - censored)}
        model = model.update({"observations": {"rt": {"censor": censor}}})
    return fitting(model, table)


def hybrid(trials):
    return fitting(
        "hybrid", cc.simulate("hybrid", parameters=HYBRID, trials=trials, seed=201), starts=1
    )


def fifty_states(trials):
    model = cc.load_model("learning").update({"states": {"learning": {"by": "item"}}})
    design = pd.DataFrame({"item": np.resize(np.arange(50), trials)})
    return fitting(
        model, cc.simulate(model, design, LEARNING | {"drift": 50 / trials, "b1": -0.3}, seed=201)
    )


def long_gap(trials):
    table = learner(trials)
    table.loc[trials // 2 :, "trial"] += 5 * trials
    return fitting("learning", table)


def on_a_fit(action):
    def case(trials):
        table = learner(trials)
        return lambda: action(cc.fit("learning", table))

    return case


def cohort(subjects, workers=1):
    table = cc.simulate(
        "learning", parameters=LEARNING | {"b1": -0.2}, trials=160, subjects=subjects, seed=201
    )
    return lambda: cc.fit_each("learning", table, workers=workers)


def cases(folder):
    """(work, usual size, a function from a size to the call)."""
    yield "Fit: lognormal RT with choice", 200, rt_and_choice
    yield "Fit: 70% censored", 200, lambda n: rt_and_choice(n, censored=0.7)
    yield "Fit: shifted gamma", 200, lambda n: rt_and_choice(n, "gamma")
    yield "Fit: shifted gamma, 30% censored", 200, lambda n: rt_and_choice(n, "gamma", 0.3)
    yield "Fit: nine-state hybrid, one start", 160, hybrid
    yield "Fit: 50 states", 300, fifty_states
    yield "Fit: a gap five times the trials", 200, long_gap
    yield (
        "Plain EM, 50 iterations",
        200,
        lambda n: fitting("learning", learner(n), method="em", iterations=50),
    )
    yield "Simulation", 200, lambda n: lambda: learner(n)
    yield "Fit and default intervals", 200, on_a_fit(lambda fit: fit.intervals)
    yield "Fit and NetCDF file", 200, on_a_fit(lambda fit: fit.save(folder / "fit.nc"))
    yield "Fit and comparison scores", 200, on_a_fit(cc.scores)
    yield "Fit and 100 path draws", 200, on_a_fit(lambda fit: cc.draw_paths(fit, draws=100))
    yield (
        "Fit and 100 predictive draws",
        200,
        on_a_fit(lambda fit: cc.predictive_checks(fit, draws=100)),
    )
    yield "Fit and drift test, 19 draws", 200, on_a_fit(lambda fit: cc.drift_test(fit, draws=19))
    yield "Fit and its figure", 200, on_a_fit(lambda fit: fit.plot().savefig(folder / "fit.png"))
    yield "Recovery, 10 runs", 200, lambda n: lambda: cc.recover(["learning"], learner(n), runs=10)
    yield "`fit_each` (subjects)", 100, cohort


def peak_megabytes(call):
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 2**20


def first_run(folder):
    start = time.perf_counter()
    environment = {"NUMBA_CACHE_DIR": str(folder), "OMP_NUM_THREADS": "1"}
    subprocess.run([sys.executable, "-c", COMPILE], env=environment, check=True)
    return time.perf_counter() - start


def run():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for work, size, case in cases(folder):
            usual, large = case(size), case(10 * size)
            times = seconds(usual, 0.1), seconds(large, 0.1)
            memory = peak_megabytes(large) / peak_megabytes(usual)
            yield (
                f"{work}, {size}",
                times[0],
                f"{10 * size:,}, in {memory:.1f}× the memory",
                times[1],
                "linear",
            )
        yield (
            "`fit_each`, 1,000 subjects, 2 workers",
            seconds(cohort(1000, 2), 0),
            "1 worker",
            times[1],
            None,
        )
        path = folder / "trials.csv"
        cc.simulate("learning", parameters=LEARNING, trials=200, subjects=5000, seed=0).round(
            3
        ).to_csv(path, index=False)
        own, plain = seconds(lambda: cc.read_trials(path)), seconds(lambda: pd.read_csv(path))
        yield "Reading a million rows", own, "`pandas.read_csv`", plain, None
        yield "First-run compilation, for fitting", first_run(folder), None, None, None
