"""The .deb of the programs that are built."""

import atexit
import functools
import os
import shutil
import tempfile
from pathlib import Path

from . import programs


@functools.cache
def deb() -> Path:
    """$CELLSHARE_DEB, such as an earlier release's, or else one that is packed for this run."""
    if path := os.environ.get("CELLSHARE_DEB"):
        return Path(path).resolve()
    folder = Path(tempfile.mkdtemp(prefix="cellshare-deb-"))
    atexit.register(shutil.rmtree, folder)
    programs.run("cpack", "--config", Path(programs.cellshare()).with_name("CPackConfig.cmake"),
                 "-B", folder)
    [file] = folder.glob("cellshare_*.deb")
    return file
