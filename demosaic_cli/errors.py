"""User-facing errors. Each message is one line that names the cause."""

from os import PathLike


class DemosaicError(Exception):
    """The base class of this package's errors."""


class SettingError(DemosaicError, ValueError):
    """An invalid option or argument."""


class FileError(DemosaicError):
    """A file that cannot be read or written."""

    def __init__(self, path: str | PathLike[str], cause: str | OSError) -> None:
        super().__init__(path, cause)
        self.path = path
        self.cause = cause if isinstance(cause, str) else cause.strerror or str(cause)

    def __str__(self) -> str:
        return f"{self.path}: {self.cause}"


def check_choice(name: str, value: object, choices: tuple[object, ...]) -> None:
    """Raise `SettingError` unless `value`, of the parameter `name`, is one of `choices`."""
    if value not in choices:
        raise SettingError(f"`{name}` must be one of {', '.join(map(str, choices))}, got '{value}'")
