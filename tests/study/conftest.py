import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

import compass_core as cc
from compass_core.study.config.schema import StudyConfig
from compass_core.study.steps.fits import fit_shard
from compass_core.study.steps.reading import read_study
from compass_core.study.steps.tables import collect
from compass_core.study.study import Study

SNAKEFILE = Path(__file__).parents[2] / "workflow" / "Snakefile"
TRUTH = {"drift": 0.08, "rt_variance": 0.05, "b0": -0.3, "b1": -0.2, "c0": 0.3}


@pytest.fixture
def fitted_study(tmp_path, monkeypatch):
    """Run a study's steps up to estimates.csv in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(sections=("report.overview:section",), **config):
        study = Study("study", StudyConfig(**config))
        read_study(study, sections)
        for shard in study.shards:
            fit_shard(study, shard)
        collect(study)
        return study

    return run


@pytest.fixture
def cohort():
    """Four subjects of the learning model, s01 to s04."""
    table = cc.simulate("learning", parameters=TRUTH, subjects=4, trials=40, seed=3)
    return table[["subject", "trial", "rt", "correct"]]


class Lab:
    """A folder with one study, called `study`, which real Snakemake runs."""

    def __init__(self, folder):
        self.folder, self.results = folder, folder / "results" / "study"
        self.environment, self.snakefile = dict(os.environ), SNAKEFILE
        (folder / "config").mkdir(parents=True)

    def configure(self, **study):
        text = yaml.safe_dump({"studies": {"study": study}}, sort_keys=False)
        (self.folder / "config" / "config.yaml").write_text(text)

    def command(self, *arguments):
        return [sys.executable, "-m", "snakemake", *arguments, "-c2", "-s", str(self.snakefile)]

    def snakemake(self, *arguments, succeeds=True, **options):
        done = subprocess.run(
            self.command(*arguments),
            cwd=self.folder,
            env=self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            **options,
        )
        assert (done.returncode == 0) == succeeds, done.stdout
        self.output = done.stdout
        self.jobs = re.findall(r"^(?:local)?(?:rule|checkpoint) (\w+):", done.stdout, re.MULTILINE)
        return done.stdout

    def stored(self):
        """When each fit was written, by "model/subject"."""
        files = self.results.glob("fits/*/*.nc")
        return {f"{file.parent.name}/{file.stem}": file.stat().st_mtime_ns for file in files}

    def refits(self, *arguments, **options):
        """Run, and return the fits that were written."""
        before = self.stored()
        self.snakemake(*arguments, **options)
        return {name for name, time in self.stored().items() if before.get(name) != time}


@pytest.fixture
def lab(tmp_path):
    return Lab(tmp_path / "lab")
