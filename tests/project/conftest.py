import pytest


@pytest.fixture
def write(root):
    """Create a file, named from the project's root or in full."""

    def write(name, content):
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write
