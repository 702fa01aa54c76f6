import pytest


@pytest.fixture
def clocked(clocked):
    """A loaded machine must not make a step look hung."""
    clocked.patience = "30s"
    return clocked
