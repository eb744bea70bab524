"""False positives, power and errors of the group methods, on simulated cohorts.

    python -m benchmarks.groups_calibration [RUNS]

Each cohort is two groups of 30 subjects with 160 binary trials, and subjects differ in every
parameter. Partial pooling is run on RUNS cohorts (1,000) whose groups are alike. The other tests,
and each method's power, take a tenth as many.
"""

import sys

import numpy as np
import pandas as pd

import compass_core as cc
from compass_core.analysis.groups.statistics import estimates_of
from compass_core.model.model import with_copies

MODEL = {
    "parameters": {"bias": {}, "trend": {}, "drift": {"min": 0}},
    "states": {"skill": {"next": "skill + trend", "noise": "drift", "initial": 0}},
    "observations": {"correct": {"family": "bernoulli", "predictor": "bias + skill"}},
}
MEDIANS = {"bias": 0.0, "trend": 0.01, "drift": 0.02}
SD = {"bias": 0.6, "trend": 0.01, "drift": 0.8}
EFFECT = 1.0  # for power, how far the second group lies in each parameter, in SDs between subjects


def one_cohort(model: cc.Model, effect: float, seed: int, all_methods: bool) -> pd.DataFrame:
    """By parameter: each method's p, and the errors of the subjects' estimates."""
    shift = effect * pd.Series(SD)
    second = dict(pd.Series(MEDIANS) + shift, drift=MEDIANS["drift"] * np.exp(shift["drift"]))
    table, truth = cc.simulate_cohort(
        model, {"a": MEDIANS, "b": second}, SD, subjects=30, trials=160, seed=seed
    )
    pooled = cc.fit_pooled(model, table)
    effects = pooled.effects.set_index("parameter")
    result = pd.DataFrame({"p pooled": effects["p"], "converged": pooled.converged})
    result["cover"] = (effects["lower"] < shift) & (shift < effects["upper"])
    result["effect in SDs"] = effects["estimate"] / pd.Series(SD)
    result["estimated SD / true"] = pooled.population.sd / pd.Series(SD)
    if not all_methods:
        return result
    separate = estimates_of(cc.fit_each(model, table))
    tests = cc.group_tests(separate, cc.cohort(table)).set_index("parameter")
    result["p Welch"], result["p rank"] = tests["p"], tests["p_rank"]
    result["on a bound"], result["left out"] = tests["n_on_bound"] / 60, tests["n_left_out"] / 60
    for method, rows in (("separate", separate), ("pooled", pooled.by_subject())):
        errors = rows.pivot(index="subject", columns="parameter", values="estimate") - truth
        result[f"square error {method}"] = (errors**2).mean()
        result[f"median error {method}"] = errors.abs().median()
    if not effect:
        by_group = cc.fit(with_copies(model, "group", list(SD)), table)
        tests = cc.difference_tests(by_group).set_index("parameter")
        result["p by group, LR"], result["p by group, Wald"] = (
            tests["p_likelihood_ratio"],
            tests["p_wald"],
        )
    return result


def summary(results: list[pd.DataFrame]) -> pd.DataFrame:
    """Means over cohorts. A p becomes the share below 0.05, among the tests that gave one."""
    table = pd.concat(results).astype(float)
    for name in table.filter(regex="^p "):
        table[name] = (table[name] < 0.05).where(table[name].notna()).astype(float)
    by_parameter = table.groupby("parameter", sort=False)
    means = by_parameter.mean()
    for name in means.filter(like="square error"):
        means[name.replace("square error", "RMSE")] = means.pop(name) ** 0.5
    return means.T.assign(cohorts=by_parameter.count().min())


def main(runs: int = 1000) -> None:
    model, fewer = cc.load_model(MODEL), max(runs // 10, 1)
    print("Groups alike")
    print(summary([one_cohort(model, 0, seed, seed < fewer) for seed in range(runs)]), flush=True)
    print(f"\nGroups {EFFECT:g} SD apart")
    print(summary([one_cohort(model, EFFECT, runs + seed, True) for seed in range(fewer)]))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
