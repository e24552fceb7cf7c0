import pytest

from kiosk_tui.project import places


@pytest.fixture(autouse=True)
def managed(tmp_path, monkeypatch):
    """Stands in for the folder where an administrator puts settings and instructions."""
    folder = tmp_path.resolve() / "managed"
    monkeypatch.setattr(places, "MANAGED", str(folder))
    return folder


@pytest.fixture
def write(root):
    """Create a file, named from the project's root or in full."""

    def write(name, content):
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write
