"""The shipped config's studies, shrunk, and the docs' study of ratings."""

import re
from pathlib import Path

import pandas as pd
import paper
import pytest
import yaml
from papers import censoring, momentum

from compass_core import CompassError, fit_each
from compass_core.study.config.files import read_config
from compass_core.study.config.schema import StudyConfig
from compass_core.study.sections import Plot
from compass_core.study.steps.sources import load_models, load_trials

ROOT = Path(__file__).parents[2]
CONFIG = ROOT / "config" / "config.yaml"
FIGURES = {
    "learning": ["learning_example", "learning_iterations", "learning_starts"],
    "hybrid": [f"hybrid_{n}" for n in ("curves", "states", "groups", "recovery", "own_reward")],
    "censoring": [f"censoring_{n}" for n in ("example_appendix", "example_manual", "thresholds")],
    "msit": ["msit_example", "msit_gamma_example"],
    "mood": ["learners_tracks", "learners_momentum", "mood_example"],
}


def shrunk(name):
    study = yaml.safe_load(CONFIG.read_text())["studies"][name]
    study["paper"] |= {"replicates": 2, "imputations": 40}
    if "data" in study:
        study["data"]["simulate"] |= {"subjects": 1, "trials": 40}
        study["data"]["simulate"].get("groups", {}).pop("balanced", None)
        entries = [m for m in study["models"] if isinstance(m, dict)]
        wanted = [m for m in entries if m.get("name", m["model"]) in paper.MODELS[name]]
        study["models"] = [entry | {"starts": 1} for entry in wanted]
    return study


def test_every_studys_models_load():
    for study in read_config([CONFIG]).studies.values():
        needed = paper.MODELS.get(study.paper.part, []) if study.paper else []
        assert set(needed) <= set(load_models(study))


@pytest.mark.parametrize("name", FIGURES)
def test_a_part_is_drawn_from_what_was_stored(name, fitted_study, monkeypatch):
    monkeypatch.setattr(censoring, "LEVELS", censoring.LEVELS[-9:])
    monkeypatch.setattr(momentum, "TRIALS", 30)
    study = fitted_study(**shrunk(name))
    if study.config.paper.computes:
        paper.compute(study)
    monkeypatch.setattr("compass_core.api.search", None)  # no fit can run from here on
    plots = [part for part in paper.section(study) if isinstance(part, Plot)]
    assert [plot.name for plot in plots] == FIGURES[name]
    manual = (ROOT / "docs" / "papers.md").read_text()
    for plot in plots:
        assert f"`{plot.name}`" in manual
        assert not re.search(r"\bnan\b|\[\d", plot.caption)
        assert all(axes.has_data() for axes in plot.figure.axes)


def test_a_part_names_the_model_that_it_lacks(fitted_study):
    with pytest.raises(CompassError, match="needs a model named 'hybrid'"):
        paper.compute(fitted_study(paper={"part": "hybrid"}))


def test_the_docs_study_of_ratings(shared):
    text = re.search(r"```yaml\n(.*?)```", (ROOT / "docs" / "ratings.md").read_text(), re.S)[1]
    config = yaml.safe_load(text)["studies"]["happiness"]
    config = StudyConfig(**config | {"data": str(shared / "data" / "labs" / "dercon_affect.csv")})
    models = load_models(config)
    table, *_ = load_trials(config, models, None)
    fits = pd.DataFrame(
        {
            entry.name: fit_each(models[entry.name], table, **entry.options())
            for entry in config.models
        }
    ).map(lambda fit: fit.log_likelihood)
    assert len(fits) == 20
    assert (fits["mood"] - fits["baseline"] > 3).sum() == 16
    assert (fits["mood"] - fits["reward"] > 3).sum() == 9
