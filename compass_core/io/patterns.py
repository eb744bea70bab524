"""Finding the files of a pattern such as `data/{subject}/{visit}.csv`."""

import glob
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from ..errors import DataError

_WILDCARD = re.compile(r"(\{[A-Za-z_]\w*\}|\*+)")


def find_files(
    pattern: str | Path, visit_order: Sequence[str | int] = ()
) -> dict[Path, dict[str, str]]:
    """Each matching file with the values of the pattern's `{names}`, by subject and then visit."""
    path = Path(pattern).expanduser()
    if path.is_file():
        return {path: {}}
    if path.is_dir():
        raise DataError(f"{path} is a folder. Give a pattern such as {path / '{subject}.csv'}.")
    if not is_pattern(path):
        raise DataError(f"{path}: no such file.")

    suffix = path.suffix if path.suffix[1:].isalnum() else ""
    pieces = _WILDCARD.split(path.as_posix().removesuffix(suffix))
    search = "".join("*" if k % 2 else glob.escape(piece) for k, piece in enumerate(pieces))
    search += "".join(f"[{letter.lower()}{letter.upper()}]" for letter in suffix)
    shortest, longest = (_expression(pieces, suffix, repeat) for repeat in ("+?", "+"))

    found = {}
    for file in map(Path, glob.glob(search)):  # noqa: PTH207 (this one skips hidden files)
        match = shortest.fullmatch(file.as_posix())
        if not match or file.name.startswith("~$") or file.is_dir():  # ~$ is Excel's lock file
            continue
        labels = match.groupdict()
        other = longest.fullmatch(file.as_posix()) if len(labels) > 1 else None
        if other and other.groupdict() != labels:
            raise DataError(
                f"{file} fits the pattern as {labels} and as {other.groupdict()}. "
                "Put more of the fixed text in the pattern, or rename the file."
            )
        found[file] = {name: unicodedata.normalize("NFC", text) for name, text in labels.items()}
    if not found:
        raise DataError(f"No file matches {path}.")

    ranks = visit_ranks({labels.get("visit", "") for labels in found.values()}, visit_order)

    def order(file: Path) -> tuple:
        subject, visit = (found[file].get(name, "") for name in ("subject", "visit"))
        return natural_key(subject), ranks[visit], natural_key(file.as_posix())

    return {file: found[file] for file in sorted(found, key=order)}


def is_pattern(path: str | Path) -> bool:
    return bool(_WILDCARD.search(str(path)))


def natural_key(text: str) -> tuple:
    """A sort key under which `day2` comes before `day10`."""
    pieces = re.split(r"(\d+)", text.casefold())
    return [int(piece) if k % 2 else piece for k, piece in enumerate(pieces)], text


def _expression(pieces: list[str], suffix: str, repeat: str) -> re.Pattern[str]:
    parts = []
    for k, piece in enumerate(pieces):
        if k % 2 == 0:
            parts.append(re.escape(piece))
        elif piece.startswith("*"):
            parts.append("[^/]*")
        elif piece in pieces[1:k:2]:
            parts.append(f"(?P={piece[1:-1]})")
        else:
            parts.append(f"(?P<{piece[1:-1]}>[^/]{repeat})")
    return re.compile("".join(parts) + f"(?i:{re.escape(suffix)})")


def visit_ranks(visits: set[str], stated: Sequence[str | int]) -> dict[str, int]:
    ordered = sorted(visits, key=natural_key)
    if stated and ordered != [""]:
        if unlisted := [visit for visit in ordered if visit not in map(str, stated)]:
            raise DataError(f"`visit_order` does not list {unlisted}. Quote names such as '01'.")
        ordered = list(map(str, stated))
    elif re.search(r"post.*/.*pre|after.*/.*before", "/".join(ordered), re.IGNORECASE):
        raise DataError(f"By name the visits would run {ordered}. Set `visit_order`.")
    return {visit: rank for rank, visit in enumerate(ordered)}
