import shutil
import subprocess
from pathlib import Path

import pytest

from hardware_kit.old_glibc import old_glibc, old_glibc_flags
from harness.programs import ROOT
from tests.limiter.pods import Machine, built


@pytest.fixture
def machine(tmp_path):
    """In real time, where threads and processes race. No test asserts on that time."""
    made = Machine(tmp_path)
    yield made
    made.clear()


@pytest.fixture
def timed(machine):
    """The machine, on the stand-in's own clock."""
    machine.clock = built("libfake-clock.so")
    return machine


@pytest.fixture(scope="session")
def old_system(tmp_path_factory):
    """A folder with glibc 2.28, and the probe and the stand-in built for it, without cuda.h."""
    folder = tmp_path_factory.mktemp("old-system")
    folder.chmod(0o755)
    libraries = old_glibc() / "lib64"
    shutil.copy(libraries / "ld-2.28.so", folder / "loader")
    for name in ("libc.so.6", "libdl.so.2", "libpthread.so.0"):
        shutil.copy(libraries / name, folder)

    def build(output, sources, *flags):
        subprocess.run(
            ["gcc", *old_glibc_flags(), f"-I{ROOT}", "-D_GNU_SOURCE", "-Wall", "-Werror", "-o",
             folder / output, *Path(__file__).parent.glob(f"{sources}/*.c"), "-ldl", *flags],
            check=True)

    build("probe", "probe", "-pthread")
    # As in a program with no threads of its own, libpthread comes only with the driver.
    build("lone-probe", "probe", "-Wl,--defsym=pthread_create=0,--defsym=pthread_join=0")
    build("libcuda.so.1", "fake_cuda", "-pthread", "-shared", "-fPIC",
          "-Wl,-Bsymbolic,-soname,libcuda.so.1")
    build("libfake-clock.so", "fake_clock", "-pthread", "-shared", "-fPIC", "-fvisibility=hidden")
    return folder
