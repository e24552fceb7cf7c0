import pytest

from tests.faults.apart import Apart


@pytest.fixture
def apart(home, root):
    return Apart(home, root)
