"""A file to be read, with all that is known of what it should hold."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from .. import checks
from .atomic import PathLike

MAX_TEXT_BYTES = 2**30
_MOST_LISTED = 12


class FileError(ValueError):
    """A file is damaged or ambiguous, or cannot hold what was to be written."""


def split_source(source: PathLike) -> tuple[Path, str | None]:
    """The file and the part in `data.mat:phi`. Either may have colons of its own."""
    text = os.fspath(source)
    if os.path.exists(text):
        return Path(text), None
    if os.path.isfile(f"{text}.cfl"):  # BART names its pair of files without an extension
        return Path(f"{text}.cfl"), None
    for at in range(len(text) - 1, 0, -1):
        if text[at] == ":" and os.path.isfile(text[:at]):
            return Path(text[:at]), text[at + 1 :]
    return Path(text), None


@dataclass(frozen=True)
class Source:
    """The arguments of `read`."""

    path: Path
    part: str | None = None
    length: int | None = None
    matrix: bool = False
    colour: bool = False
    missing: bool = False

    def choose(self, names: Sequence[str], kind: str = "variable") -> str:
        """The name that was asked for, or the only one."""
        if self.part in names or (self.part is None and len(names) == 1):
            return self.part or names[0]
        if not names:
            raise FileError(f"{self.path} holds no array of numbers; save one as a plain {kind}")
        fault = f"holds several {kind}s" if self.part is None else f"has no {kind} {self.part!r}"
        listed = ", ".join(f"{self.path}:{name}" for name in names[:_MOST_LISTED])
        raise FileError(f"{self.path} {fault}; pick one of {listed}{', …' * (len(names) > _MOST_LISTED)}")

    def require_no_part(self) -> None:
        if self.part is not None:
            raise FileError(f"{self.path} holds one array with no name; leave out ':{self.part}'")

    def require_memory(self, entries: float) -> None:
        checks.require_memory(str(self.path), entries, "save a part of it, or a sparse matrix")

    def require_text_size(self, size: int) -> None:
        if size > MAX_TEXT_BYTES:
            raise FileError(f"{self.path} is over the limit of 1 GiB of text; save it as .npy or .h5")

    @contextmanager
    def parsing(self) -> Iterator[None]:
        """Gives one error for a broken file, where each library has several of its own."""
        try:
            yield
        except FileError, checks.TooLargeError, PermissionError, ImportError, MemoryError:
            raise
        except Exception as error:
            raise FileError(
                f"{self.path} is damaged, cut short, or not a {self.path.suffix} file of numbers ({error}); "
                "save or copy it again"
            ) from error
