"""Writing files safely: whole or not at all, under names that any disk accepts."""

import hashlib
import os
import re
import unicodedata
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

_PLAIN = re.compile(r"[a-z0-9][a-z0-9_-]{0,63}")
_WINDOWS_DEVICE = re.compile(r"con|prn|aux|nul|(com|lpt)\d")
_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@]")
_SIGNED_NUMBER = re.compile(r"[+-](\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


@contextmanager
def atomic_path(path: str | Path) -> Iterator[Path]:
    """Yield a path to write to, which replaces `path` only once the block has succeeded.

    The temporary file is hidden and ends in `.tmp`, so that one left by a kill never passes as a
    result. Writers that choose a format by suffix must be told the format.
    """
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{path.name[:40]}.{uuid.uuid4().hex[:12]}.tmp")
    try:
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def file_stem(identifier: str) -> str:
    """A file name for an ID, which no other ID shares even where the disk ignores case or accents.

    Lower-case ASCII IDs are kept. Any other gets a readable part, `~` and a hash of the whole ID.
    """
    if _PLAIN.fullmatch(identifier) and not _WINDOWS_DEVICE.fullmatch(identifier):
        return identifier
    unaccented = unicodedata.normalize("NFKD", identifier).encode("ascii", "ignore").decode()
    readable = re.sub(r"[^A-Za-z0-9_-]+", "_", unaccented).strip("_-")[:48] or "id"
    digest = hashlib.sha256(identifier.encode("utf-8", "surrogatepass")).hexdigest()
    return f"{readable}~{digest[:12]}"


def write_csv(frame: "pd.DataFrame", path: str | Path) -> None:
    """Write the columns (not the index), with a `'` before text that a spreadsheet would run."""
    safe = frame.rename(columns=_defused)
    for position, dtype in enumerate(frame.dtypes):
        if dtype.kind in "OSU":
            safe.isetitem(position, frame.iloc[:, position].map(_defused))
    with atomic_path(path) as temporary:
        # With this terminator a cell holding either line-break character is quoted.
        safe.to_csv(temporary, index=False, lineterminator="\r\n")


def _defused(cell: object) -> object:
    if isinstance(cell, str) and _FORMULA.match(cell) and not _SIGNED_NUMBER.fullmatch(cell):
        return f"'{cell}"
    return cell
