"""Where a dataset comes from, and how its columns are to be read."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator
from pydantic.json_schema import SkipJsonSchema

from qverdict.config.base import Listed, Settings
from qverdict.config.generated import Generated


class DatasetSettings(Settings):
    bundled: str | None = None
    path: str | None = None
    openml: int | str | None = None
    generated: Generated | None = Field(default=None, description="A synthetic family.")
    arrays: SkipJsonSchema[bool] = False  # set by run_study for a dataset that it is handed
    target: int | str | None = Field(default=None, description="A column's name, or its position.")
    task: Literal["binary", "multiclass", "regression"] | None = Field(
        default=None, description="For when the target leaves it open."
    )
    positive: bool | int | float | str | None = None
    drop: Annotated[list[int | str], Listed] = Field(default_factory=list)
    keep: Annotated[list[int | str], Listed] = Field(default_factory=list)
    categorical: Annotated[list[int | str], Listed] = Field(default_factory=list)
    missing: Annotated[list[int | float | str], Listed] = Field(default_factory=list)
    group: int | str | None = None
    test: str | None = Field(default=None, description="A file whose rows are the only test rows.")
    time: int | str | None = Field(default=None, description="A column: test on later rows.")
    encoding: str | None = Field(default=None, description="Of a text file, such as cp1251.")
    separator: str | None = Field(default=None, description='One mark, "tab" or "space".')
    decimal: Literal[".", ","] | None = Field(default=None, description="Decides cells like 1,234.")

    @model_validator(mode="after")
    def _check_source(self) -> Self:
        sources = [self.bundled, self.path, self.openml, self.generated, self.arrays or None]
        if sources.count(None) != 4:
            raise ValueError("give exactly one of bundled, path, openml and generated.")
        if self.path is not None and self.target is None:
            raise ValueError("name the column to predict, as in target: y.")
        if self.path is None and (self.encoding or self.separator):
            raise ValueError("only a path takes encoding or separator. Remove that.")
        return self
