"""Writing a file so that a failure leaves the old one whole."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bayesroc import _checks
from bayesroc._types import FilePath
from bayesroc.errors import InputError


@contextmanager
def replacing(path: FilePath) -> Iterator[Path]:
    """Yield a scratch path, which takes the place of `path` if the block succeeds."""
    target = _checks.path(path).resolve()
    if target.is_dir() or not target.parent.is_dir():
        raise InputError(f"path must name a file in a folder that exists; got {str(path)!r}")
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".bayesroc-") as folder:
        scratch = Path(folder, target.name)
        yield scratch
        if target.exists():
            shutil.copymode(target, scratch)
        scratch.replace(target)
