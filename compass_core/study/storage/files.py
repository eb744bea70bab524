"""Small JSON records, among them the list of the files that each batch of work has made.

A job that makes many files cannot declare them all to Snakemake, and declaring their folder would
have it deleted with the user's own files inside. So it lists them, and deletes only what it listed.
"""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ...io.files import atomic_path


def read_json(path: Path) -> Any:
    """None if the file is absent or damaged, so that it is made again."""
    try:
        return json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return None


def write_json(content: Any, path: Path) -> None:
    with atomic_path(path) as temporary:
        temporary.write_text(json.dumps(content, default=lambda value: value.tolist()))


def losses(folder: Path, batch: str) -> int:
    """How often files of this batch have gone missing. A rule that watches it remakes them."""
    note = read_json(folder / ".work" / "made" / f"{batch}.json") or {"losses": 0, "files": []}
    return note["losses"] + (not all(os.path.exists(f"{folder}/{name}") for name in note["files"]))  # noqa: PTH110


@contextmanager
def making(folder: Path, batch: str, retire: bool = True) -> Iterator[list[Path]]:
    """Yield a list for the batch's files. With `retire`, its earlier ones are then deleted."""
    path, lost = folder / ".work" / "made" / f"{batch}.json", losses(folder, batch)
    made: list[Path] = []
    yield made
    names = [str(file.relative_to(folder)) for file in made]
    if retire and (before := read_json(path)):
        remove(folder / name for name in set(before["files"]) - set(names))
    write_json({"losses": lost, "files": names}, path)


def remove(files: Iterable[Path]) -> None:
    """Delete files, and the folders that this leaves empty."""
    for file in files:
        file.unlink(missing_ok=True)
        with suppress(OSError):
            os.removedirs(file.parent)
