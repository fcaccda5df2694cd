import os
from pathlib import Path

import pytest
import torch
from hypothesis import settings

import torch_nary as tn

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


@pytest.fixture(autouse=True)
def threads(request):
    """Kernels and layers are tested on two threads, however few the other tests have."""
    usual = torch.get_num_threads()
    torch.set_num_threads(2 if request.path.parent.name in ("ops", "nn") else usual)
    yield
    torch.set_num_threads(usual)


@pytest.fixture
def write(tmp_path):
    """Writes text or bytes to a file in a scratch folder, and returns its path."""

    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture(scope="session")
def benchmarks():
    """The folder of benchmark data. Tests that use it skip without it."""
    folder = os.environ.get("TORCH_NARY_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("TORCH_NARY_DATA is not set")
    return Path(folder)


@pytest.fixture(scope="session")
def cast():
    """Train, valid and test of the example table."""
    return tn.read(tn.datasets.EXAMPLE).split()


@pytest.fixture(scope="session")
def predictor(cast):
    return tn.fit(*cast, progress=False)


@pytest.fixture(scope="session", autouse=True)
def cache(tmp_path_factory):
    """Keeps the user's cache out of it."""
    folder = tmp_path_factory.mktemp("cache")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("pooch.os_cache", lambda _: folder)
        yield folder
