"""How much more memory this process may take, and handing back what it has freed."""

import contextlib
import ctypes
import os
import platform
import resource
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

_PROCESS, _GROUPS = Path("/proc/self"), Path("/sys/fs/cgroup")
# Where versions 2 and 1 of Linux's control groups keep the limit, by the controller's name.
_GROUP_FILES = {"": "memory.max", "memory": "memory.limit_in_bytes"}


class Memory(NamedTuple):
    size: int  # in bytes
    limit: str  # what sets it


def free_memory() -> Memory:
    """The tightest limit, less what the process has taken already."""
    page = os.sysconf("SC_PAGE_SIZE")
    pages = _read(_PROCESS / "statm").split() or ["0"] * 7
    mapped, resident, _, _, _, data, _ = (int(count) * page for count in pages)
    found = [Memory(os.sysconf("SC_PHYS_PAGES") * page - resident, "this machine")]
    found += [Memory(size - resident, "the container's limit") for size in _group_limits()]
    for kind, taken, flag in ((resource.RLIMIT_AS, mapped, "v"), (resource.RLIMIT_DATA, data, "d")):
        size, _ = resource.getrlimit(kind)
        if size != resource.RLIM_INFINITY:
            found.append(Memory(size - taken, f"ulimit -{flag}"))
    size, limit = min(found)
    return Memory(max(size, 0), limit)


def _group_limits() -> Iterator[int]:
    """A group's parents limit it too. A container may see its own group as the root."""
    for line in _read(_PROCESS / "cgroup").splitlines():
        _, controllers, group = line.split(":", 2)
        for controller in _GROUP_FILES.keys() & controllers.split(","):
            path = Path(group.lstrip("/"))
            for folder in (path, *path.parents):
                size = _read(_GROUPS / controller / folder / _GROUP_FILES[controller]).strip()
                if size.isdigit():
                    yield int(size)


def _read(file: Path) -> str:
    """Only Linux has these files."""
    with contextlib.suppress(OSError):
        return file.read_text()
    return ""


def release_unused() -> None:
    """Hands freed memory back. Threads' allocators keep theirs, and no later step can use it."""
    import pyarrow as pa

    pa.default_memory_pool().release_unused()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
