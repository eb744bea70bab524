"""The options of a fit. Python, the command line and a study's config all take them from here."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from ..documents import Strict, validate

Method = Literal["accelerated", "em"]
Update = Literal["ep", "one_step", "mode"]
Censoring = Literal["likelihood", "impute", "missing"]


class FitOptions(Strict):
    method: Method | None = Field(
        default=None,
        description="BFGS on the E-step's score (accelerated), or plain EM. The default is the "
        "first, where the other options allow.",
    )
    update: Update = Field(
        default="ep", description="Expectation propagation, or one of the toolbox's rules."
    )
    censoring: Censoring = Field(default="likelihood", description="How censored trials count.")
    iterations: int | None = Field(
        default=None,
        ge=1,
        description="The most iterations (1,000), or with imputation the number to run (200).",
    )
    starts: int | None = Field(
        default=None,
        ge=1,
        description="How many starting points to try. By default, as many as the fit calls for.",
    )
    seed: int = Field(default=0, ge=0, description="For random starts and imputation.")

    @property
    def maximises_likelihood(self) -> bool:
        return self.update == "ep" and self.censoring != "impute"

    @model_validator(mode="after")
    def _method_suits(self) -> Self:
        if self.method == "accelerated" and not self.maximises_likelihood:
            raise ValueError("imputation and the toolbox's update rules need method='em'.")
        return self


class Settings(FitOptions):
    """The options of one fit, with nothing left to a default."""

    method: Method
    iterations: int = Field(ge=1)
    gap: int | None = Field(
        default=None, ge=0, description="Join subjects by this many missing trials."
    )

    @classmethod
    def of(cls, **options: Any) -> Self:
        given = {name: value for name, value in options.items() if value is not None}
        imputing = given.get("censoring") == "impute"
        plain = imputing or given.get("update", "ep") != "ep"
        usual = {
            "method": "em" if plain else "accelerated",
            "iterations": 200 if imputing else 1000,
        }
        return validate(cls, usual | given)
