"""Reading the dicts of NumPy arrays that ``torch.save`` wrote, without running what they name.

Every name that such a pickle may use is mapped to a stand-in that only keeps its arguments.
"""

import pickle
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np

from torch_nary.errors import InputError

_BYTES = 1 << 26  # Decoded at a time.
_NAMES = {"_reconstruct", "ndarray", "dtype", "scalar", "encode", "bytes"}


class Stored:
    """A call that the pickle asked for, and the state that it meant to give the result."""

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments
        self.state: Any = None

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if name not in _NAMES:
            raise pickle.UnpicklingError(f"it holds a {module}.{name}, which is no NumPy array")
        return Stored


def read_arrays(path: Path) -> dict[str, Any]:
    """The file's dict. Take its values through :func:`blocks` or :func:`as_array`."""
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                (name,) = (name for name in archive.namelist() if name.endswith("/data.pkl"))
                with archive.open(name) as member:
                    return dict(_load(member, 1))
        with path.open("rb") as file:  # Before PyTorch 1.6, three headers came first.
            return dict(_load(file, 4))
    except (pickle.UnpicklingError, zipfile.BadZipFile, EOFError, TypeError, ValueError) as error:
        raise InputError(f"{path} is not a split of OGB's: {error}.") from error


def _load(file: IO[bytes], count: int) -> Any:
    return [_Unpickler(file).load() for _ in range(count)][-1]


def blocks(value: Stored) -> Iterator[np.ndarray]:
    """An array's rows, some at a time, so that no second copy of it is made."""
    _, shape, dtype, fortran, data = value.state
    if isinstance(data, list):  # An array of objects.
        yield as_array(data)
    elif fortran:
        yield _decode(data, dtype, slice(None)).reshape(shape, order="F")
    else:
        row = int(np.prod(shape[1:])) * _dtype(dtype).itemsize
        step = max(_BYTES // row, 1) * row
        for start in range(0, max(shape[0] * row, 1), step):
            yield _decode(data, dtype, slice(start, start + step)).reshape(-1, *shape[1:])


def as_array(value: Stored | list[Any]) -> np.ndarray:
    """A stored array, or a list of strings or numbers."""
    if isinstance(value, Stored):
        return np.concatenate(list(blocks(value)))
    if value and isinstance(value[0], Stored):  # NumPy's scalars.
        value = [_decode(item.arguments[1], item.arguments[0], slice(None))[0] for item in value]
    return np.array(value)


def _dtype(stored: Stored) -> np.dtype:
    return np.dtype(stored.arguments[0]).newbyteorder(stored.state[1])


def _decode(data: Stored | bytes, dtype: Stored, part: slice) -> np.ndarray:
    if isinstance(data, Stored):  # Pickle's protocol 2 keeps bytes as Latin-1 text.
        return np.frombuffer("".join(data.arguments[:1])[part].encode("latin1"), _dtype(dtype))
    return np.frombuffer(data[part], _dtype(dtype))
