"""Writing a file so that a crash leaves the old content or the new."""

import contextlib
import os
import stat
from pathlib import Path


def replace_file(path: Path, data: bytes, new_mode: int = 0o666) -> None:
    """Write through links, keeping mode and owner. `new_mode`, less the umask, is for a new file."""
    path = path.resolve()
    old = path.stat() if path.exists() else None
    if old and old.st_nlink > 1:  # a rename would part it from its other names
        try:  # room first, so that a full disk spoils nothing
            with path.open("ab") as file:
                file.write(data[old.st_size :])
        except OSError:
            os.truncate(path, old.st_size)
            raise
        with path.open("r+b") as file:
            file.write(data)
            file.truncate()
        return
    temporary = temporary_beside(path)
    descriptor = os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if old else new_mode)
    try:
        with open(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            if old:
                with contextlib.suppress(PermissionError):
                    os.fchown(descriptor, old.st_uid, old.st_gid)
                os.fchmod(descriptor, stat.S_IMODE(old.st_mode))
            os.fsync(descriptor)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def temporary_beside(path: Path) -> Path:
    return path.with_name(f".kiosk-{os.urandom(6).hex()}.tmp")


def remove_leftovers(folder: Path) -> None:
    """What a crash left there of a replacement."""
    with contextlib.suppress(OSError):
        for temporary in folder.glob(f".kiosk-{'[0-9a-f]' * 12}.tmp"):
            temporary.unlink()
