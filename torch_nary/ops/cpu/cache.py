"""The disk cache of compiled kernels.

Numba's own notices edits only to a kernel's file, although the code that it calls and the
constants that it reads are compiled in. This one follows every source file that the kernel's module
can reach through imports. It keeps Numba's choice of folder, and its way to store machine code.
"""

import hashlib
import pickle
import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from importlib.util import resolve_name
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps

from torch_nary.files import write_atomically

_UNUSED = 30 * 24 * 3600  # Seconds after which an entry that nothing has loaded is removed.
_STARTED = time.time()
# Several times quicker than parsing. What it finds in comments and strings only adds sources.
_IMPORT = re.compile(r"(?:from +([\w.]+) +)?import +(\((?:#.*|[^)])*\)|(?:\\\n|.)*)")


def compile_cached(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    """``numba.njit(**options)(function)``, with this cache if any folder can hold it."""
    compiled = numba.njit(**options)(function)
    with suppress(RuntimeError, OSError):  # Numba found no writable folder, or no source.
        compiled._cache = _Cache(function, options)
    return compiled


def sources(module: str) -> dict[str, Path]:
    """The file of a module, and those of its package that it imports, directly or not."""
    top = module.partition(".")[0]
    root = Path(sys.modules[top].__file__ or "").parent.parent
    found, names = {}, [module]
    while names:
        if (name := names.pop()) not in found and (path := _file(root, name)):
            found[name] = path
            names += [other for other in _imports(root, name, path) if other.split(".")[0] == top]
    return found


class _Cache(FunctionCache):
    """Keeps each compilation in one file that is named by all that it depends on.

    Numba's index of numbered files can point at the wrong one when two processes compile at once.
    """

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        super().__init__(function)
        self._options = sorted(options.items())

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        target_context.refresh()
        with suppress(OSError):
            if path := self._path(sig, target_context.codegen()):
                checksum, _, content = path.read_bytes().partition(b"\n")
                if checksum.decode("latin-1") == _digest(content):
                    path.touch()
                    return self._impl.rebuild(target_context, pickle.loads(content))
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):
            if self._impl.check_cachable(data) and (path := self._path(sig, data.codegen)):
                _remove_stale(path)
                content = dumps(self._impl.reduce(data))
                write_atomically(path, f"{_digest(content)}\n".encode() + content)

    def _path(self, sig: Any, codegen: Any) -> Path | None:
        function = self._py_func
        if not (stamp := _stamp(function.__module__)):
            return None
        _, processor, code = self._index_key(sig, codegen)
        tools = (sys.version, numba.__version__, llvmlite.__version__, np.__version__)
        settings = (self._options, numba.config.BOUNDSCHECK, numba.config.OPT)
        key = (function.__code__.co_firstlineno, code, _types(sig), processor, tools, settings)
        file = Path(function.__code__.co_filename).stem
        name = f"{file}.{stamp}.{function.__name__}.{_digest(repr(key).encode())}.nbc"
        return Path(self.cache_path, name)


def _remove_stale(entry: Path) -> None:
    """Removes what was compiled from other sources of the entry's module, or is long unused."""
    module, stamp, *_ = entry.name.split(".")
    for path in entry.parent.glob("*.nb[ci]*"):
        with suppress(OSError):
            owner, version, *_ = path.name.split(".")
            if (owner == module and version != stamp) or (
                path.stat().st_mtime < time.time() - _UNUSED
            ):
                path.unlink()


def _types(types: Any) -> list[Any]:
    """The arguments' types. That of a named tuple does not show its fields by itself."""
    return [(str(t), getattr(t, "fields", ()), _types(getattr(t, "types", ()))) for t in types]


@cache
def _stamp(module: str) -> str | None:
    """A hash of a module's sources, unless it is in no package or they changed under this run."""
    if not getattr(sys.modules.get(module), "__package__", None):
        return None
    paths = [path for _, path in sorted(sources(module).items())]
    stamp = _digest(b"\0".join(path.read_bytes() for path in paths))
    changes = (max(status.st_mtime, status.st_ctime) for status in map(Path.stat, paths))
    return stamp if paths and not any(_STARTED < at <= time.time() for at in changes) else None


@cache
def _imports(root: Path, module: str, path: Path) -> list[str]:
    """The modules that a file may take names from."""
    package = module if path.stem == "__init__" else module.rpartition(".")[0]
    return list(_imported(root, package, path.read_text("utf-8")))


def _imported(root: Path, package: str, source: str) -> Iterator[str]:
    for origin, listed in _IMPORT.findall(source):
        names = re.findall(r"[\w.]+|\*", listed)
        if not origin:  # `import a.b` also binds `a`.
            for parts in (name.split(".") for name in names):
                yield from (".".join(parts[: i + 1]) for i in range(len(parts)))
            continue
        with suppress(ImportError):
            origin = resolve_name(origin, package)
            inner = [f"{origin}.{name}" for name in names]
            yield from inner
            # The top of the package leads to all of it, but a submodule of it does not.
            if "." in origin or not all(_file(root, name) for name in inner):
                yield origin


@cache
def _file(root: Path, module: str) -> Path | None:
    place = root.joinpath(*module.split("."))
    return next(filter(Path.is_file, [place / "__init__.py", Path(f"{place}.py")]), None)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:24]
