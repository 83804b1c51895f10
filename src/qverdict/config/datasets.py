"""Where a dataset comes from, and how its columns are to be read."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from qverdict.config.base import Listed, Settings


class DatasetSettings(Settings):
    bundled: str | None = None
    path: str | None = None
    openml: int | str | None = None
    target: int | str | None = Field(default=None, description="A column's name, or its position.")
    positive: bool | int | float | str | None = None
    drop: Annotated[list[int | str], Listed] = Field(default_factory=list)
    keep: Annotated[list[int | str], Listed] = Field(default_factory=list)
    categorical: Annotated[list[int | str], Listed] = Field(default_factory=list)
    missing: Annotated[list[int | float | str], Listed] = Field(default_factory=list)
    group: int | str | None = None

    @model_validator(mode="after")
    def _check_source(self) -> Self:
        if [self.bundled, self.path, self.openml].count(None) != 2:
            raise ValueError("give exactly one of bundled, path and openml.")
        if self.path is not None and self.target is None:
            raise ValueError("name the column to predict, as in target: y.")
        return self
