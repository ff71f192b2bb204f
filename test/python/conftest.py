from tensorcore.tests.conftest import _own_cache  # noqa: F401
