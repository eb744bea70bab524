"""What the Snakefile needs: the config, and functions that give rules their inputs and params.

Nothing here reads a table or writes a result. The checkpoint `read` lists a study's subjects, and
each rule's params hold a digest of all else that it depends on, so Snakemake decides what runs.
"""

import atexit
import json
import logging
import os
import shlex
import sys
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, NoReturn, cast

from filelock import FileLock, Timeout
from snakemake.exceptions import IncompleteCheckpointException

from ..errors import CompassError, did_you_mean
from ..io.patterns import find_files, is_pattern
from .config.files import read_config
from .functions import script_of
from .report.page import failure_lines, group_lines, write_index
from .storage.digests import ANALYSIS_CODE, code_digest, digest, file_digest, model_digest
from .storage.files import losses
from .study import RESULTS, WORK, Study

Paths = Iterable[str | Path]
InputFunction = Callable[[Any], list[str]]

_OWN = Path(".snakemake/compass")


def step(function: str, *wildcards: str, arguments: str | None = None) -> str:
    """The command that calls `function(study, *wildcards)`, or `function(*arguments)`."""
    given = " ".join(f"{{wildcards.{name}:q}}" for name in ("study", *wildcards))
    given = given if arguments is None else f"-- {arguments}"
    function = shlex.quote(function)
    # Were the interpreter's path in the command, moving it would count as a change to each rule.
    return f'"$COMPASS_PYTHON" -m compass_core.study {function} {given} 2>&1 | tee {{log:q}} >&2'


def _stop(problem: object) -> NoReturn:
    sys.exit(f"Error: {problem}")


class Project:
    """All studies of one config. The arguments are the Snakefile's variables of those names."""

    def __init__(self, workflow: Any, config: Mapping[str, Any], checkpoints: Any) -> None:
        settings = workflow.config_settings
        try:
            files = [*workflow.configfiles, *settings.configfiles]
            self.config = read_config(files, settings.config, config)
        except CompassError as fault:
            _stop(fault)
        self._workflow, self._checkpoints = workflow, checkpoints
        self._studies = {
            name: Study(name, own, self.config.published_data)
            for name, own in self.config.studies.items()
        }
        self._sections: dict[str, Callable[[Study], Paths]] = {}
        self._tabulated: dict[str, Study] = {}
        self._asked_for: set[str] = set()  # the folders in which `result` names a file
        os.environ["COMPASS_PYTHON"] = sys.executable

    def __getitem__(self, name: str) -> Study:
        if name not in self._studies:
            _stop(f"the config has no study {name!r}.{did_you_mean(name, self._studies)}")
        return self._studies[name]

    def names(self, published: bool) -> list[str]:
        studies = self.config.studies.items()
        return [name for name, study in studies if bool(study.data.published) == published]

    def begun(self) -> list[str]:
        """The default studies, and the published ones that have been run."""
        run = [name for name in self.names(True) if (RESULTS / name / "estimates.csv").exists()]
        return [*self.names(False), *run]

    def results(self, names: Iterable[str]) -> list[str]:
        """All that these studies declare: Snakemake remakes only what a target lists."""
        studies = [self[name] for name in names]
        return [str(f) for own in studies for f in (*own.expected_files(), own.work / "plan.json")]

    def add_section(self, function: str, needs: Paths | Callable[[Study], Paths] = ()) -> None:
        """Add a section to every report: "path/to/file.py:function", which yields its parts.

        `needs` are the files to be made first, in which {study} stands for the study's name.
        """

        def named(study: Study) -> Paths:
            return [str(path).replace("{study}", study.name) for path in cast(Paths, needs)]

        self._sections[function] = needs if callable(needs) else named

    def section_inputs(self, study: Study) -> Paths:
        for function, needs in self._sections.items():
            yield from filter(None, [script_of(function), *needs(study)])

    def settings(self, wildcards: Any) -> str:
        study = self[wildcards.study]
        config = study.config.model_dump(exclude_unset=True)
        return json.dumps([config, study.published_data, list(self._sections)])

    def sources(self, wildcards: Any) -> list[str]:
        """The user's tables, so that a rule of their own can make them."""
        config = self[wildcards.study].config
        paths = [config.data.path, config.participants and config.participants.path]
        plain = [os.path.expanduser(p) for p in paths if p and not is_pattern(p)]  # noqa: PTH111
        compiled = [f"{RESULTS}/{WORK}/compiled_for_simulation"] if config.data.simulate else []
        return [*plain, *compiled, self._records]

    def source_digest(self, wildcards: Any) -> str:
        study = self[wildcards.study]
        config, files = study.config, []
        with suppress(CompassError):  # reading will report it
            files = list(
                find_files(config.data.path, config.visit_order) if config.data.path else ()
            )
        files += [Path(config.participants.path)] if config.participants else []
        models = [own.model for own in (*config.models, config.data.simulate) if own]
        return digest(
            [(file, file_digest(file)) for file in files],
            list(map(model_digest, models)),
            code_digest(*ANALYSIS_CODE),
            losses(study.folder, "data"),
        )

    def read(self, wildcards: Any) -> Study:
        """The study, once its data are read. Until then Snakemake puts off whoever asks."""
        self._checkpoints.read.get(study=wildcards.study)
        return self[wildcards.study]

    def inputs(self, paths: Callable[[Study], Paths] = lambda study: ()) -> InputFunction:
        """An input function that waits for the study's data, from a function of the study."""

        def known(wildcards: Any) -> list[str]:
            study = self.read(wildcards)
            files = list(map(Path, paths(study)))
            # Snakemake never checks a job that it meets this late, if the job waits for a
            # checkpoint that is up to date. So wait here on behalf of the rules that use `result`.
            if not all(file.is_relative_to(study.work) for file in files):
                for folder in sorted(self._asked_for - {"figures"}):  # `draw` is among the askers
                    self._await(study.name, Path(folder))
            return [*map(str, files), self._records]

        return known

    def fitted(self, study: Study, model: str) -> list[str]:
        """The stems of the subjects whose fit did not fail, for use in `needs` or `inputs`."""
        self._await(study.name, Path("fits"))
        return [study.stems[record.subject] for record in study.fits(model)]

    def per_shard(self, pattern: str) -> InputFunction:
        """The files `pattern`, with {study} and {shard}, for each of the study's shards."""
        return self.inputs(lambda s: [pattern.format(study=s.name, shard=n) for n in s.shards])

    def watch(
        self,
        settings: Callable[[Study, Any], Any] = lambda study, wildcards: study.plan["data"],
        code: Iterable[str] = ANALYSIS_CODE,
        batch: str | None = None,
    ) -> Callable[[Any], str]:
        """A param that changes with `settings`, with `code`, or when a file of `batch` is lost."""

        def watched(wildcards: Any) -> str:
            try:
                study = self.read(wildcards)
            except IncompleteCheckpointException:
                return ""
            lost = batch and losses(study.folder, batch.format(**wildcards))
            return digest(settings(study, wildcards), code_digest(*code), lost)

        return watched

    def maker(self, wildcards: Any) -> list[str]:
        """Wait for the job that makes the file `wildcards.file`, along with many others."""
        self._await(wildcards.study, Path(wildcards.file))
        return []

    def result(self, pattern: str) -> InputFunction:
        """One result as an input, such that the rule runs only if that very file has changed.

        Given the bare path, Snakemake runs the rule whenever the file might have changed.
        """
        self._asked_for.add(Path(pattern).relative_to(RESULTS).parts[1])

        def settled(wildcards: Any) -> list[str]:
            path = pattern.format(**wildcards)
            study, *file = Path(path).relative_to(RESULTS).parts
            self._await(study, Path(*file))
            return [path]

        return settled

    def _await(self, name: str, path: Path) -> None:
        study, jobs = self[name], self._checkpoints
        jobs.read.get(study=name)
        if path.parts == ("fits",):
            for shard in study.shards:
                jobs.fit.get(study=study.name, shard=shard)
        elif path.parts[0] == "fits" and path.stem in study.shard_of_stem:
            jobs.fit.get(study=study.name, shard=study.shard_of_stem[path.stem])
        elif path.parts[0] == "analysis" and study.config.models:
            jobs.compare.get(study=study.name)
        elif path.parts[0] == "groups" and study.config.groups:
            jobs.group_statistics.get(study=study.name)
        elif path.parts[0] == "figures":
            jobs.draw.get(study=study.name)

    def must_succeed(self, wildcards: Any) -> list[str]:
        """Have the run end in an error if any of this study's subjects has failed."""
        self._tabulated[wildcards.study] = self[wildcards.study]
        return []

    @cached_property
    def _records(self) -> str:
        """A file as old as Snakemake's records. It overlooks changed params if those are lost."""
        _OWN.mkdir(parents=True, exist_ok=True)
        if not (marker := _OWN / "records").exists():
            marker.touch()
        workflow = self._workflow
        # A cluster job reads the Snakefile again, and so do --report and --dag.
        if workflow.is_main_process and workflow.executor_plugin and not workflow.dryrun:
            self._lock = FileLock(_OWN / "lock")  # unlike Snakemake's, a kill releases it
            try:
                self._lock.acquire(blocking=False)
            except Timeout:
                _stop("another run is using this folder. Wait for its end.")
            atexit.register(self._name_failures)  # `onsuccess` skips a run with nothing to do
        return str(marker)

    def update_index(self) -> None:
        """Whichever target was asked for, the index lists the reports that there are."""
        write_index(*self.config.studies)
        print(f"The reports are listed in {RESULTS / 'index.html'}", file=sys.stderr)

    def _name_failures(self) -> None:
        studies = self._tabulated.values()
        failures = [line for study in studies for line in failure_lines(study)]
        sys.stderr.writelines(
            [*(line for study in studies for line in group_lines(study)), *failures]
        )
        if failures:
            logging.shutdown()
            sys.stdout.flush()
            os._exit(1)  # the only way to set the status once Snakemake has finished
