"""Runs build/limiter-bench on the stand-in driver. For a real GPU, see hardware_kit/."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import programs


def main() -> None:
    program = Path(programs.cellshare()).with_name("limiter-bench")
    if not program.is_file():
        sys.exit(f"{program} does not exist; ./dev bench limiter builds it")
    with tempfile.TemporaryDirectory() as folder:
        stand_in = {"LD_LIBRARY_PATH": str(program.with_name("fake-cuda")),
                    "FAKE_CUDA_FILE": f"{folder}/gpus"}
        done = subprocess.run([program, *sys.argv[1:]], env={**os.environ, **stand_in}, check=False)
    sys.exit(done.returncode)


if __name__ == "__main__":
    main()
