"""A study as its steps see it: the config, where things are, and what earlier steps have stored.

Heavy libraries are imported where they are needed, since Snakemake imports this for every run.
"""

import json
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from ..documents import validate
from ..io.files import file_stem
from .config import StudyConfig
from .stamps import digest, read_json, read_stamp, write_json

if TYPE_CHECKING:
    import pandas as pd

    from ..fitting.result import Fit
    from ..model.model import Model
    from .store import TrialStore

RESULTS = Path("results")
WORK = ".work"


class Record(NamedTuple):
    """What became of one subject under one model."""

    subject: str
    model: str
    key: str  # changes whenever the fit is made anew
    path: str
    failure: Any = None  # None, or the reason; `Study.failures` has it in words
    trials: int = 0
    log_likelihood: float = float("nan")
    n_free: int = 0
    converged: bool = False
    flags: tuple[str, ...] = ()
    estimates: tuple[tuple, ...] = ()  # parameter, estimate, std_error, lower, upper, status

    def load(self) -> "Fit":
        from ..io.netcdf import load_fit

        return load_fit(self.path)


class Problem(NamedTuple):
    subject: str
    model: str
    reason: str


class Study:
    def __init__(self, name: str, config: StudyConfig, published_data: str | None = None) -> None:
        self.name, self.config, self.published_data = name, config, published_data
        self.folder = RESULTS / name
        self.work = self.folder / WORK

    @classmethod
    def load(cls, name: str) -> Self:
        """The study with the config that its run was planned with."""
        config, published_data = read_stamp(RESULTS / name / WORK / "config.json")
        return cls(name, validate(StudyConfig, config), published_data)

    @cached_property
    def plan(self) -> dict[str, Any]:
        """See `planning.make_plan`."""
        return read_stamp(self.work / "plan.json")

    @property
    def subjects(self) -> list[str]:
        """Every subject that could be read, in natural order."""
        return list(self.plan["subjects"])

    @property
    def model_names(self) -> list[str]:
        return [entry.name for entry in self.config.models]

    @property
    def shards(self) -> list[str]:
        return list(self.plan["shards"])

    def model(self, name: str) -> "Model":
        from ..model.model import model_from_text

        return model_from_text(self.plan["models"][name]["text"], name)

    def fit_options(self, name: str) -> dict[str, Any]:
        return self.plan["models"][name]["options"]

    def fit_path(self, model: str, subject: str) -> Path:
        return self.folder / "fits" / model / f"{file_stem(subject)}.nc"

    def cache_path(self, stage: str, model: str, subject: str) -> Path:
        return self.work / "cache" / stage / model / f"{file_stem(subject)}.json"

    def summary_path(self, shard: str) -> Path:
        return self.work / "fitted" / f"{shard}.jsonl"

    @cached_property
    def store(self) -> "TrialStore":
        from .store import TrialStore

        return TrialStore(self.work / "trials.arrow")

    def trials(self) -> "pd.DataFrame":
        """All columns of every subject that could be read."""
        return self.store.table()

    def participants(self) -> "pd.DataFrame":
        """By subject: the columns that never vary within one, and the participants file's."""
        from .store import participants_of

        return participants_of(self.trials(), self.config.participants)

    def truth(self) -> "pd.DataFrame | None":
        """For simulated data, a table of `subject`, `parameter` and `truth`."""
        import pandas as pd

        if self.config.data.simulate is None:
            return None
        rows = read_json(self.work / "truth.json")
        return pd.DataFrame(rows, columns=["subject", "parameter", "truth"])

    def records(self, shard: str | None = None) -> Iterator[Record]:
        """Of one shard or all, failed fits included. A subject's records are adjacent."""
        for name in self.shards if shard is None else [shard]:
            with self.summary_path(name).open() as lines:
                next(lines)  # the plan that the shard was fitted to
                yield from (Record(**json.loads(line)) for line in lines)

    def fits(self, model: str | None = None, shard: str | None = None) -> list[Record]:
        """The fits that were made, in the order of the subjects and then the models."""
        rank = {subject: position for position, subject in enumerate(self.subjects)}
        made = (r for r in self.records(shard) if r.failure is None and model in (None, r.model))
        return sorted(made, key=lambda record: rank[record.subject])

    def failures(self) -> list[Problem]:
        """Each subject and model without a fit, be it that reading failed or fitting."""
        return [Problem(*row) for row in read_json(self.work / "outcome.json")["failures"]]

    def estimates(self) -> "pd.DataFrame":
        """The rows of `estimates.csv`, less those of failed fits."""
        from .tables import estimates_table

        return estimates_table(self.fits())

    def cached(self, stage: str, record: Record, settings: Any, compute: Callable[[], Any]) -> Any:
        """What `compute` gives, as JSON. It runs again only for a new fit or new `settings`."""
        path = self.cache_path(stage, record.model, record.subject)
        key = digest(record.key, settings)
        if (read_json(path) or {}).get("key") != key:
            write_json({"key": key, "value": compute()}, path)
        return read_json(path)["value"]
