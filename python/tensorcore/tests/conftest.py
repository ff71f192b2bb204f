import pytest

from tensorcore.tests.support.checkout import CHECKOUT
from tensorcore.tests.support.parallel import started  # noqa: F401


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    """Keeps the user's cache clean, and their tuning results out of the tests."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TENSORCORE_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def checkout():
    return CHECKOUT
