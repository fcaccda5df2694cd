"""Writing a file so that it is whole or absent, and where cached files go."""

import os
import re
import shutil
import socket
import time
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_HOST = f"{zlib.crc32(socket.gethostname().encode(errors='replace')):08x}"
_TEMPORARY = re.compile(r".+\.(?P<host>[0-9a-f]{8})-(?P<process>\d{1,9})-[0-9a-f]{12}\.tmp")
_ABANDONED = 24 * 3600  # Seconds without a change, after which no save is still at work.


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary path, which takes the place and permissions of ``path`` once it is written.

    The temporary files of killed saves in the same folder are removed.
    """
    path = path.resolve()
    temporary = path.with_name(f"{path.name}.{_HOST}-{os.getpid()}-{uuid.uuid4().hex[:12]}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with suppress(OSError):  # A folder may be writable and not readable.
            _remove_leftovers(path)
        temporary.touch()
        if path.exists():
            shutil.copymode(path, temporary)
        yield temporary
        with temporary.open("r+b") as file:
            os.fsync(file.fileno())
        temporary.replace(path)
    except OSError as error:
        reason = error.strerror or error
        raise OSError(error.errno, f"{reason}, so {path} was left as it was.") from error
    finally:
        if temporary.exists():
            temporary.unlink()


def _remove_leftovers(path: Path) -> None:
    """A temporary file's name says which process wrote it, and on which machine."""
    for file in path.parent.glob("*.tmp"):
        with suppress(OSError):  # Another save may be removing it too.
            if writer := _TEMPORARY.fullmatch(file.name):
                import psutil

                ended = writer["host"] == _HOST and not psutil.pid_exists(int(writer["process"]))
                if ended or time.time() - file.stat().st_mtime > _ABANDONED:
                    file.unlink()
            elif re.fullmatch(rf"{re.escape(path.name)}\.[0-9a-f]{{32}}\.tmp", file.name):
                file.unlink()  # Earlier versions named no process.


def write_atomically(path: Path, content: bytes) -> None:
    """Writes a file so that a failure leaves the old one whole."""
    with replacing(path) as temporary:
        temporary.write_bytes(content)


def cache_folder() -> Path:
    """The user's cache, for what can be downloaded or computed again."""
    import pooch

    return Path(pooch.os_cache("torch-nary"))
