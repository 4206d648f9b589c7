"""glibc 2.28, the oldest that the limiter must load on."""

import os
from pathlib import Path


def old_glibc() -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    sysroot = next(cache.glob("cellshare/glibc-2.28/*/sysroot"), None)
    if sysroot is None:
        raise FileNotFoundError("glibc 2.28 is not installed; ./dev test limiter installs it")
    return sysroot


def old_glibc_flags() -> list[str]:
    sysroot = old_glibc()
    return [f"--sysroot={sysroot}", f"-B{sysroot}/usr/lib64", f"-L{sysroot}/lib64",
            "-static-libgcc"]
