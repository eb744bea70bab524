"""State-space models of trial-by-trial behaviour."""

from importlib import import_module
from typing import Any

# Imported on first use, so that the workflow and the command line start quickly.
_HOMES = {
    "CompassError": "errors",
    "DataError": "errors",
    "Fit": "fitting.result",
    "LiveFilter": "live.filter",
    "Model": "model.model",
    "ModelError": "errors",
    "builtin_models": "model.model",
    "choice_calibration": "analysis.diagnostics",
    "cohort": "groups.cohort",
    "compare": "analysis.comparison",
    "contrast": "analysis.posterior",
    "deviance": "analysis.deviance",
    "difference_tests": "groups.differences",
    "draw_paths": "analysis.posterior",
    "drift_test": "analysis.nested",
    "fit": "fitting.fit",
    "fit_each": "fitting.fit",
    "fit_pooled": "groups.pooling",
    "group_means": "groups.statistics",
    "group_tests": "groups.statistics",
    "kalman_learner": "analysis.learners",
    "learning_curve": "analysis.learning",
    "learning_trial": "analysis.learning",
    "likelihood_ratio_test": "analysis.nested",
    "load_fit": "io.netcdf",
    "load_model": "model.model",
    "mean_trajectories": "groups.statistics",
    "parameter_posterior": "analysis.posterior",
    "predictive_checks": "analysis.diagnostics",
    "profile_likelihood": "analysis.posterior",
    "read_participants": "io.trials",
    "read_trials": "io.trials",
    "recover": "analysis.recovery",
    "regress_estimates": "groups.statistics",
    "regressors": "analysis.regressors",
    "residual_autocorrelation": "analysis.diagnostics",
    "residual_summary": "analysis.diagnostics",
    "residuals": "analysis.diagnostics",
    "scores": "analysis.scores",
    "select_models": "groups.selection",
    "simulate": "fitting.simulate",
    "simulate_cohort": "groups.simulate",
    "trial_scores": "analysis.scores",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(import_module(f".{_HOMES[name]}", __name__), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
