"""Makes the folder that tries cellshare on a real GPU, from what has been built."""

import argparse
import re
import shutil
import subprocess
from pathlib import Path

from harness import programs

from .old_glibc import old_glibc_flags

HERE = Path(__file__).parent
MOST_BYTES = 40_000_000
PROGRAMS = ("cellshare-agent", "hardware-checks")
# The driver's libraries need these, and they must be of the same glibc as the loader.
REST_OF_GLIBC = ("libdl.so.2", "libm.so.6", "libpthread.so.0", "librt.so.1")


def copy_libraries(program: Path, folder: Path) -> None:
    listing = subprocess.run(["ldd", program], check=True, capture_output=True, text=True).stdout
    found = {name: Path(path) for name, path in re.findall(r"(\S+) => (/\S+)", listing)}
    found.update({name: found["libc.so.6"].with_name(name) for name in REST_OF_GLIBC})
    (found["loader"],) = map(Path, re.findall(r"^\s*(/\S+) \(", listing, re.M))
    for name, path in found.items():
        shutil.copy(path, folder / name)


def build_benchmark(output: Path) -> None:
    """It runs on the host's glibc, as a pod's program does, so it is linked to the oldest."""
    sources = sorted((programs.ROOT / "benchmarks/limiter_bench").glob("*.c"))
    subprocess.run(["gcc", *old_glibc_flags(), f"-I{programs.ROOT}", "-D_GNU_SOURCE", "-O2", "-s",
                    "-o", str(output), *map(str, sources), "-ldl"], check=True)


def assemble(kit: Path) -> int:
    """Gives the folder's size in bytes."""
    build = Path(programs.cellshare()).parent
    (kit / "bin").mkdir(parents=True)
    (kit / "lib").mkdir()
    for name in PROGRAMS:
        subprocess.run(["strip", "-o", kit / "bin" / name, build / name], check=True)
        copy_libraries(build / name, kit / "lib")
    build_benchmark(kit / "bin/limiter-bench")
    shutil.copy(build / "libcellshare-limiter.so", kit / "bin")
    shutil.copy(HERE / "train.py", kit / "bin")
    shutil.copy(HERE / "run.sh", kit / "run")
    return sum(file.stat().st_size for file in kit.rglob("*"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="must not exist yet")
    kit = parser.parse_args().folder
    if kit.exists():
        parser.error(f"{kit} exists")
    size = assemble(kit)
    if size >= MOST_BYTES:
        parser.exit(1, f"{kit} takes {size / 1e6:.1f} MB, and should be under 40\n")
    print(f"Copy {kit} ({size / 1e6:.1f} MB) to a machine with an idle GPU, and start its ./run")


if __name__ == "__main__":
    main()
