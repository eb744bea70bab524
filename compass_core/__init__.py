"""State-space models of trial-by-trial behaviour."""

from importlib import import_module
from typing import Any

# Imported on first use, so that the workflow and the command line start quickly.
_HOMES = {
    "CompassError": "errors",
    "DataError": "errors",
    "Fit": "fitting.result",
    "Model": "model.model",
    "ModelError": "errors",
    "builtin_models": "model.model",
    "compare": "analysis.comparison",
    "deviance": "analysis.deviance",
    "fit": "fitting.fit",
    "fit_each": "fitting.fit",
    "kalman_learner": "analysis.learners",
    "load_fit": "io.netcdf",
    "load_model": "model.model",
    "read_participants": "io.trials",
    "read_trials": "io.trials",
    "scores": "analysis.scores",
    "simulate": "fitting.simulate",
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
