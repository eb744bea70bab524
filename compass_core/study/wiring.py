"""What the Snakefile needs: the config, and functions that give rules their inputs.

A study is planned when a rule first asks about it, so a run reads only the data that it needs.
"""

import atexit
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..errors import CompassError, did_you_mean
from .config import read_config
from .planning import update_plan
from .stamps import code_digest, lock, read_json, write_stamp
from .study import RESULTS, WORK, Study

Paths = Iterable[str | Path]
InputFunction = Callable[[Any], list[str]]


def step(function: str, *wildcards: str, of_study: bool = True) -> str:
    """The command that calls `function(study, *wildcards)`: "module:name" in this package."""
    names = ("study", *wildcards) if of_study else ()
    arguments = "".join(f" {{wildcards.{name}:q}}" for name in names)
    # Were the interpreter's path in the command, moving it would count as a change to each rule.
    return f'"$COMPASS_PYTHON" -m compass_core.study {function}{arguments} 2>&1 | tee {{log:q}} >&2'


@contextmanager
def _without_traceback(place: str = "") -> Iterator[None]:
    try:
        yield
    except CompassError as fault:
        sys.exit(f"Error{place}: {fault}")


def _simulated(study: Study) -> list[str]:
    files = ("trials.csv", "truth.csv") if study.config.data.simulate else ()
    return [str(study.folder / "data" / file) for file in files]


class Project:
    """All studies of one config."""

    def __init__(self, workflow: Any) -> None:
        settings = workflow.config_settings
        with _without_traceback():
            self.config = read_config(
                [*workflow.configfiles, *settings.configfiles], settings.config
            )
        # A cluster job reads the Snakefile again, and must leave the plans as they are.
        self._plans = workflow.is_main_process
        self._studies: dict[str, Study] = {}
        self._sections: dict[str, Callable[[Study], Paths]] = {}
        os.environ["COMPASS_PYTHON"] = sys.executable
        if self._plans and not workflow.dryrun:
            atexit.register(self._name_failures)  # `onsuccess` skips a run with nothing to do

    def __getitem__(self, name: str) -> Study:
        if name not in self._studies:
            with _without_traceback(f" in study {name!r}"):
                if name not in self.config.studies:
                    raise CompassError(f"no such study.{did_you_mean(name, self.config.studies)}")
                study = Study(name, self.config.studies[name], self.config.published_data)
                if self._plans:
                    if not (self._studies or lock(RESULTS / WORK / "lock", wait=False)):
                        raise CompassError("another run is using this folder. Wait for its end.")
                    update_plan(study)
            self._studies[name] = study
        return self._studies[name]

    def _stamp(self, content: Any, path: Path, force: bool = False) -> str:
        return str(write_stamp(content, path, force) if self._plans else path)

    def names(self, published: bool) -> list[str]:
        studies = self.config.studies.items()
        return [name for name, study in studies if bool(study.data.published) == published]

    def begun(self) -> list[str]:
        """The default studies, and the published ones that have been run."""
        run = [name for name in self.names(True) if (RESULTS / name / "estimates.csv").exists()]
        return [*self.names(False), *run]

    def results(self, names: Iterable[str]) -> InputFunction:
        """All that users get from these studies: Snakemake remakes only what a target lists."""

        def files(study: Study) -> Paths:
            yield from (
                study.folder / name for name in ("report.html", "estimates.csv", "fits.csv")
            )
            yield from _simulated(study)
            yield from self._needs(study)

        return lambda wildcards: [str(file) for name in names for file in files(self[name])]

    def inputs(self, paths: Callable[[Study], Paths]) -> InputFunction:
        """An input function, from a function of the study."""
        return lambda wildcards: list(map(str, paths(self[wildcards.study])))

    def per_shard(self, pattern: str) -> InputFunction:
        """The files `pattern`, with {study} and {shard}, for each of the study's shards."""
        return self.inputs(lambda s: [pattern.format(study=s.name, shard=n) for n in s.shards])

    def trials(self, wildcards: Any) -> list[str]:
        """The input of a step that reads the trials, the participants or the truth."""
        return [str(self[wildcards.study].work / "data.json"), *self.simulated(wildcards)]

    def simulated(self, wildcards: Any) -> list[str]:
        return _simulated(self[wildcards.study])

    def task(self, wildcards: Any) -> str:
        return str(self[wildcards.study].work / "shards" / f"{wildcards.shard}.json")

    def watch(
        self,
        name: str,
        settings: Callable[[Study], Any] = lambda study: None,
        code: Iterable[str] = (),
    ) -> InputFunction:
        """A stamp that changes with `settings(study)`, or with these sources of the package."""

        def stamp(study: Study) -> Paths:
            content = [repr(settings(study)), code_digest(*code)]
            return [self._stamp(content, study.work / "stamps" / f"{name}.json")]

        return self.inputs(stamp)

    def engine(self, wildcards: Any) -> str:
        return self._stamp(code_digest("engine"), RESULTS / WORK / "engine.json")

    def listing(self, wildcards: Any) -> str:
        return self._stamp(list(self.config.studies), RESULTS / WORK / "studies.json")

    def add_section(
        self, function: str, needs: Callable[[Study], Paths] = lambda study: ()
    ) -> None:
        """Add "module:function" to every report, with the files to be made before it runs."""
        self._sections[function] = needs

    def figure_inputs(self, study: Study) -> Paths:
        parts = read_json(study.work / "parts.json")
        deleted = parts is None or not all(
            (study.folder / "figures" / f"{part['name']}.{kind}").exists()
            for part in parts
            if part["kind"] == "plot"
            for kind in ("png", "pdf")
        )
        content = {
            "sections": list(self._sections),
            "files": list(map(str, self._needs(study))),
            "config": repr(study.config),
            "code": code_digest(".", "study/templates/*"),
        }
        yield self._stamp(content, study.work / "stamps" / "figures.json", deleted)
        yield from self._needs(study)

    def _needs(self, study: Study) -> Paths:
        for needs in self._sections.values():
            yield from needs(study)

    def update_index(self) -> None:
        """Whichever target was asked for, the index lists the reports that there are."""
        from .report import write_index

        self.listing(None)
        write_index()
        print(f"The reports are listed in {RESULTS / 'index.html'}", file=sys.stderr)

    def _name_failures(self) -> None:
        from .report import failure_lines

        for study in self._studies.values():
            sys.stderr.writelines(failure_lines(study))
