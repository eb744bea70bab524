"""The manual's three models of the macaque data: the last table of docs/calibration.md."""

import pandas as pd

import compass_core as cc
from compass_core.io.published import macaque

MODELS = ("learning", "learning_unlinked", "learning_choice_only")


def as_the_toolbox(name: str, table: pd.DataFrame) -> cc.Fit:
    """Unanswered trials are cut out, and the initial state lies one step before the first."""
    model = cc.load_model(name).update({"initial_at": "before"})
    return cc.fit(model, table.dropna().drop(columns="trial"), update="one_step", iterations=250)


if __name__ == "__main__":
    trials = macaque()
    for name in MODELS:
        for how, fit in (
            ("toolbox", as_the_toolbox(name, trials)),
            ("default", cc.fit(name, trials)),
        ):
            print(name, how, cc.deviance(fit).round(1).to_dict())
