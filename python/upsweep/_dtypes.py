"""A library's dtype objects, and the codes that the extension knows them by."""

from typing import Any

from upsweep._core import DTYPE_NAMES


class DTypes:
    """The extension looks dtypes up in `codes` and `objects`, so it sees later additions."""

    def __init__(self) -> None:
        self.codes: dict[Any, int] = {}
        self.objects: dict[int, Any] = {}

    def add(self, name: str, dtype: Any, *aliases: Any) -> None:
        code = DTYPE_NAMES.index(name)
        self.objects[code] = dtype
        self.codes.update(dict.fromkeys((dtype, *aliases), code))

    def code_of(self, argument: str, dtype: Any) -> int:
        try:
            return self.codes[dtype]
        except (KeyError, TypeError):
            subject = "dtype is" if argument == "dtype" else f"{argument} has dtype"
            raise TypeError(
                f"{subject} {dtype}: it must be the array library's own "
                f"{', '.join(DTYPE_NAMES[:-1])} or {DTYPE_NAMES[-1]}"
            ) from None
