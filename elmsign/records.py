"""The base of every typed record, which serves for writing its file and for reading it."""

from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from elmsign.errors import DataError


class Stored(BaseModel):
    model_config = ConfigDict(
        frozen=True, allow_inf_nan=False, protected_namespaces=(), defer_build=True
    )

    @classmethod
    def checked(cls, content: object, path: Path, fix: str) -> Self:
        """The record that a file's JSON holds."""
        try:
            return cls.model_validate(content)
        except ValidationError as failure:
            error = failure.errors()[0]
            cause = f"{'.'.join(map(str, error['loc']))}: {error['msg'].lower()}"
            raise DataError(f"{path} is damaged ({cause}). {fix}") from None

    def plain(self) -> dict[str, Any]:
        """For JSON. A field that was never given does not apply, and is left out."""
        return self.model_dump(exclude_unset=True)
