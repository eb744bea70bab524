"""A study's `paper` section. docs/papers.md is the reference."""

from typing import Literal

from pydantic import Field

from ..documents import Strict


class PaperConfig(Strict):
    """Which part of the papers a study reproduces, besides its own fits."""

    part: Literal["learning", "hybrid", "censoring", "msit", "mood"]
    replicates: int = Field(20, ge=2)
    imputations: int = Field(60, ge=40)
    seed: int = Field(0, ge=0)

    @property
    def computes(self) -> bool:
        return self.part != "msit"
