"""Writing a file so that it is whole or absent, and where cached files go."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary path, which takes the place and permissions of ``path`` once it is written."""
    path = path.resolve()
    temporary = path.with_name(f"{path.name}.{uuid.uuid4().hex}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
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


def write_atomically(path: Path, content: bytes) -> None:
    """Writes a file so that a failure leaves the old one whole."""
    with replacing(path) as temporary:
        temporary.write_bytes(content)


def cache_folder() -> Path:
    """The user's cache, for what can be downloaded or computed again."""
    import pooch

    return Path(pooch.os_cache("torch-nary"))
