"""Writing a file so that a failure leaves the old one whole."""

import errno
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from bayesroc import _checks
from bayesroc._types import FilePath
from bayesroc.errors import InputError

_WRITE_BITS = 0o222  # for the owner, the group and others


def check_target(path: FilePath) -> Path:
    """Refuse a path that can't be written, before any slow work."""
    target = _checks.path(path)
    if target.is_dir() or not target.resolve().parent.is_dir():
        raise InputError(f"path must name a file in a folder that exists; got {str(path)!r}")
    # A rename would ignore the file's own protection, and so would root.
    if target.exists() and not (target.stat().st_mode & _WRITE_BITS and os.access(target, os.W_OK)):
        raise PermissionError(errno.EACCES, "The file is read-only", str(path))
    return target


def write_bytes(path: FilePath, content: bytes | memoryview) -> None:
    with replacing(path) as file:
        file.write(content)


@contextmanager
def replacing(path: FilePath) -> Iterator[IO[bytes]]:
    """A file that takes the path's place once it is whole. A pipe or a device is written to."""
    target = check_target(path)
    try:
        if str(target.parent) in ("/dev", "/dev/fd") or (target.exists() and not target.is_file()):
            with target.open("ab") as stream:
                yield stream
            return
        target = target.resolve()
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".bayesroc-") as folder:
            scratch = Path(folder, "new")
            with scratch.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())  # some disks only say here that they are full
            if target.exists():
                shutil.copymode(target, scratch)
            scratch.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from None
