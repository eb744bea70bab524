"""The workflow's one door to `compass_core.papers`, opened only for a study with a `paper`."""

from .sections import Section
from .study import Study


def compute(study: Study) -> None:
    from ..papers import steps

    steps.compute(study)


def section(study: Study) -> Section:
    if study.config.paper is not None:
        from ..papers import steps

        yield from steps.section(study)
