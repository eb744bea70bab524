"""What `config/config.yaml` may hold. docs/config.md is the reference."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, FiniteFloat, field_validator, model_validator

from ..documents import Strict, parse_yaml, validate
from ..errors import CompassError
from ..io.options import TableOptions
from .analysis_config import AnalysisConfig, RecoveryConfig
from .groups_config import GroupsConfig
from .papers_config import PaperConfig

DEFAULT_CONFIG = "config/config.yaml"
NAME = r"\w[\w.+-]*"


def _folder_name(name: str) -> str:
    if not re.fullmatch(NAME, name):
        raise ValueError(
            f"{name!r} names a folder, so it may hold only letters, digits and _ . + -"
        )
    return name


def _distinct(names: Iterable[str], remedy: str) -> None:
    seen = set()
    for name in names:
        if name.casefold() in seen:  # some disks ignore case
            raise ValueError(f"the name {name!r} is used twice. {remedy}")
        seen.add(name.casefold())


Name = Annotated[str, AfterValidator(_folder_name)]
Count = Annotated[int, Field(ge=1)]


class ModelEntry(Strict):
    """A model and how to fit it. In the config, a path or a built-in name alone will do."""

    model: str | dict[str, Any]
    name: Name
    columns: dict[str, str] = Field(default_factory=dict)
    method: Literal["accelerated", "em"] | None = None
    update: Literal["ep", "one_step", "mode"] = "ep"
    censoring: Literal["likelihood", "impute", "missing"] = "likelihood"
    iterations: Count | None = None
    starts: Count | None = None
    seed: int = Field(0, ge=0)

    @model_validator(mode="before")
    @classmethod
    def _named_after_its_file(cls, given: Any) -> Any:
        given = {"model": given} if isinstance(given, str) else given
        if isinstance(given, Mapping) and isinstance(given.get("model"), str):
            return {"name": re.sub(r"[^\w.+-]", "_", Path(given["model"]).stem), **given}
        return given

    def options(self) -> dict[str, Any]:
        """The keywords of `fit` that differ from its defaults."""
        return self.model_dump(exclude={"model", "name", "columns"}, exclude_defaults=True)


class TrueValue(Strict):
    """Subjects vary around `value` by `sd`: on the log or logit scale, if there are bounds."""

    value: FiniteFloat
    sd: FiniteFloat = Field(0, ge=0)

    @model_validator(mode="before")
    @classmethod
    def _plain_number(cls, given: Any) -> Any:
        return given if isinstance(given, Mapping) else {"value": given}


class Simulation(Strict):
    model: str | dict[str, Any]
    subjects: Count = 1  # in each group
    trials: Count
    seed: int = Field(0, ge=0)
    parameters: dict[str, TrueValue] = Field(default_factory=dict)
    groups: dict[str, dict[str, TrueValue]] = Field(default_factory=dict)
    design: dict[str, Annotated[list[int | float | str], Field(min_length=1)]] = Field(
        default_factory=dict
    )
    shuffle: bool = False

    @model_validator(mode="after")
    def _whole_blocks(self) -> Self:
        if self.shuffle and len({len(values) for values in self.design.values()}) != 1:
            raise ValueError("`shuffle` needs a `design` whose lists have one length.")
        return self

    def members(self) -> dict[str, str | None]:
        """Each subject's group, by ID."""
        numbers = range(1, self.subjects + 1)
        if not self.groups:
            return {f"s{number:02}": None for number in numbers}
        return {f"{group}-{number:02}": group for group in self.groups for number in numbers}


class Source(Strict):
    """Where the trials come from. In the config, a path or a pattern alone will do."""

    path: str | None = None
    published: str | None = None
    simulate: Simulation | None = None

    @model_validator(mode="before")
    @classmethod
    def _plain_path(cls, given: Any) -> Any:
        return {"path": given} if isinstance(given, str) else given

    @model_validator(mode="after")
    def _at_most_one(self) -> Self:
        if sum(value is not None for _, value in self) > 1:
            raise ValueError("give only one of `path`, `published` and `simulate`.")
        return self


class ParticipantsFile(TableOptions):
    path: str

    @model_validator(mode="before")
    @classmethod
    def _plain_path(cls, given: Any) -> Any:
        return {"path": given} if isinstance(given, str) else given


class StudyConfig(TableOptions):
    """A study. The settings of the table reader stand beside `data`."""

    description: str = ""
    data: Source = Field(default_factory=Source)
    participants: ParticipantsFile | None = None
    models: list[ModelEntry] = Field(default_factory=list)
    units: dict[str, str] = Field(default_factory=dict)
    shards: Count | None = None
    subject_figures: int = Field(1, ge=0)
    # Each stage's own section:
    analysis: AnalysisConfig = Field(default_factory=AnalysisConfig)
    recovery: RecoveryConfig = Field(default_factory=RecoveryConfig)
    paper: PaperConfig | None = None
    groups: GroupsConfig | None = None

    @field_validator("models", mode="before")
    @classmethod
    def _one_or_many(cls, given: Any) -> Any:
        return [given] if isinstance(given, str | Mapping) else given

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        _distinct((entry.name for entry in self.models), "Give one model another `name`.")
        self.analysis.check_models([entry.name for entry in self.models])
        if self.groups:
            self.groups.check_models([entry.name for entry in self.models])
        if self.models and not self.has_data:
            raise ValueError("`models` need `data`.")
        if not self.data.path and (given := self.table_options().model_fields_set):
            raise ValueError(f"`{min(given)}` applies only to data that are read from your files.")
        return self

    @property
    def has_data(self) -> bool:
        return any(value is not None for _, value in self.data)

    def table_options(self) -> TableOptions:
        given = self.model_fields_set & TableOptions.model_fields.keys()
        return TableOptions(**{name: getattr(self, name) for name in given})


class Config(Strict):
    studies: dict[Name, StudyConfig] = Field(min_length=1)
    published_data: str | None = None

    @model_validator(mode="after")
    def _distinct_studies(self) -> Self:
        _distinct(self.studies, "Rename one study.")
        return self


def read_config(
    paths: Iterable[str | Path] = (DEFAULT_CONFIG,), overrides: Mapping[str, Any] | None = None
) -> Config:
    """Merge config files in order, as Snakemake does, but keep keys such as `007` as typed."""
    document: dict[str, Any] = {}
    files = list(dict.fromkeys(map(Path, paths)))
    for path in files:
        if not path.is_file():
            raise CompassError(f"{path}: no such file. `compass init DIR` makes a study folder.")
        try:
            document = _merged(document, parse_yaml(path.read_bytes()))
        except CompassError as fault:
            raise CompassError(f"{path}: {fault}") from None
    try:
        return validate(Config, _merged(document, overrides or {}))
    except CompassError as fault:
        raise CompassError(f"{', '.join(map(str, files))}: {fault}") from None


def _merged(base: Any, changes: Any) -> Any:
    if not (isinstance(base, Mapping) and isinstance(changes, Mapping)):
        return changes
    return {**base, **{key: _merged(base.get(key), value) for key, value in changes.items()}}
