"""The multi-source interference task."""

import pandas as pd

from compass_core.errors import counted
from compass_core.study.sections import Heading, Section, Text
from compass_core.study.study import Study

from .common import example_fit, fits_of


def section(study: Study) -> Section:
    yield Heading("Multi-source interference task")
    for model, scale in (("msit", "log s"), ("msit_gamma", "log s above the shift")):
        units = {state: f"{state}\n({scale})" for state in ("baseline", "conflict")}
        units["rt"] = "response time (s)"
        # The gamma's states are on another scale than the true, lognormal ones.
        yield example_fit(study, model, units, None if model == "msit" else pd.DataFrame())
    lognormal, gamma = (
        {record.subject: record.log_likelihood - record.n_free for record in fits_of(study, model)}
        for model in ("msit", "msit_gamma")
    )
    both = [subject for subject in lognormal if subject in gamma]
    wins = sum(lognormal[subject] > gamma[subject] for subject in both)
    yield Text(
        f"AIC prefers the lognormal to the shifted gamma for {wins} of "
        f"{counted(len(both), 'subject')}."
    )
