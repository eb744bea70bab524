"""Small files that change exactly when the work that depends on them has to be done again.

Rules take stamps as input in place of the user's files and our sources, so that content decides
what runs, and neither modification times nor Snakemake's own records do.
"""

import fcntl
import hashlib
import json
import os
import uuid
from functools import cache
from pathlib import Path
from typing import Any

from ..io.files import atomic_path

PACKAGE = Path(__file__).parents[1]
FITTING_CODE = ("engine", "model/*.py", "fitting", "io/netcdf.py")


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, default=str).encode()).hexdigest()[:32]


def file_digest(path: str | Path) -> str | None:
    """None for a file that cannot be read. Whoever needs its content will say why."""
    try:
        with Path(path).expanduser().open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None


@cache
def code_digest(*sources: str) -> str:
    """Of files, patterns or whole folders of Python files, given relative to the package."""
    files = []
    for source in sources:
        pattern = f"{source}/**/*.py" if (PACKAGE / source).is_dir() else source
        if not (found := sorted(PACKAGE.glob(pattern))):
            raise FileNotFoundError(f"compass_core has no {source}")
        files += found
    return digest([file_digest(file) for file in files])


def lock(path: Path, wait: bool) -> bool:
    """Hold a lock until this process ends, however that is. False if another process has it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(path, os.O_CREAT | os.O_RDWR, 0o666)
    try:
        fcntl.lockf(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
    except OSError as fault:  # or the file system has no locks, as on some clusters
        return not isinstance(fault, BlockingIOError | PermissionError)
    return True


def read_json(path: Path) -> Any:
    """None if the file is absent or damaged, so that it is made again."""
    try:
        return json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return None


def write_json(content: Any, path: Path) -> None:
    with atomic_path(path) as temporary:
        temporary.write_text(json.dumps(content, default=lambda value: value.tolist()))


def write_stamp(content: Any, path: Path, force: bool = False) -> Path:
    """Write only if the content is new. Snakemake overlooks a touch, so `force` adds a nonce."""
    stored = read_json(path)
    if force or stored is None or json.dumps(stored["content"]) != json.dumps(content):
        write_json({"content": content, "nonce": uuid.uuid4().hex}, path)
    return path


def read_stamp(path: Path) -> Any:
    stored = read_json(path)
    return stored and stored["content"]
