"""The papers' two steps: compute `paper.nc`, and draw from it and the study's fits."""

from importlib import import_module

import xarray as xr
from papers import censoring, hybrid, learning, momentum

from compass_core.errors import CompassError
from compass_core.io.published import censoring_example
from compass_core.results.netcdf import write_dataset
from compass_core.study.config.schema import PaperConfig
from compass_core.study.sections import Section
from compass_core.study.study import Study

# The names under which a part looks for models among its study's.
MODELS = {
    "learning": ["learning"],
    "hybrid": ["hybrid", "hybrid_matrix"],
    "msit": ["msit", "msit_gamma"],
    "mood": ["mood"],
}


def _settings(study: Study) -> PaperConfig:
    paper = study.config.paper
    assert paper is not None
    if absent := [name for name in MODELS.get(paper.part, []) if name not in study.model_names]:
        raise CompassError(f"paper: the part {paper.part!r} needs a model named {absent[0]!r}.")
    return paper


def _results(study: Study, paper: PaperConfig) -> xr.Dataset:
    if paper.part == "learning":
        table = study.store.rows(study.subjects[0])
        return learning.searches(study.model("learning"), table, paper.replicates, paper.seed)
    if paper.part == "hybrid":
        model, options = study.model("hybrid_matrix"), study.fit_options("hybrid_matrix")
        results = hybrid.own_reward_fits(model, study.trials(), options)
        if study.config.data.simulate:
            results = results.merge(hybrid.mixing_recovery(paper.replicates, paper.seed))
        return results
    if paper.part == "mood":
        return momentum.learners_in_environments(paper.replicates, paper.seed)
    if study.config.data.published:
        return censoring.published_sweep(censoring_example(study.published_data), paper.imputations)
    return censoring.simulated_sweeps(paper.replicates, paper.imputations, paper.seed)


def compute(study: Study) -> None:
    write_dataset(_results(study, _settings(study)), study.folder / "paper.nc")


def section(study: Study) -> Section:
    if study.config.paper is None:
        return
    paper = _settings(study)
    results = [xr.load_dataset(study.folder / "paper.nc")] if paper.computes else []
    yield from import_module(f"papers.figures.{paper.part}").section(study, *results)
