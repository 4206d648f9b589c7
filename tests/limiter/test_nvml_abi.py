"""Our own NVML declarations, against NVIDIA's header and the symbols of its library."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness.programs import ROOT

CHECK = Path(__file__).with_name("nvml_abi_check.cpp")
TABLE, AGENT, LIMITER = ("node/agent/gpus/nvml.hpp", "node/agent/gpus/nvml_abi.hpp",
                         "node/limiter/nvml_abi.h")
SYMBOL = r'"(nvml[A-Z]\w+)"'


@pytest.fixture(scope="module")
def toolkit():
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    found = max(cache.glob("cellshare/nvml-*/targets/*/include/nvml.h"), default=None)
    if found is None:
        pytest.fail("nvml.h is not installed; ./dev test limiter installs it", pytrace=False)
    return found.parents[1]


def table_rows(root):
    """Each member of the agent's table, with each symbol that it may hold."""
    return [(member, symbol)
            for member, call in re.findall(r"(\w+)\{\s*find\((.*?)\)", (root / TABLE).read_text(),
                                           re.S)
            for symbol in re.findall(SYMBOL, call)]


def errors(toolkit, root, folder):
    (folder / "nvml_calls.inc").write_text(
        "".join(f"IN_TABLE({member}, {symbol});\n" for member, symbol in table_rows(root)))
    done = subprocess.run(
        ["g++", "-std=c++20", "-fsyntax-only", f"-I{root}", f"-I{ROOT}", f"-I{folder}",
         f"-isystem{toolkit}/include", CHECK], capture_output=True, text=True, check=False)
    return done.returncode and done.stderr


def test_the_declarations_agree_with_nvml_h(toolkit, tmp_path):
    found = errors(toolkit, ROOT, tmp_path)
    assert not found, found


def test_every_symbol_that_we_look_up_is_checked_and_exported(toolkit):
    used = {symbol for file in (ROOT / "node").rglob("*.[ch]*")
            for symbol in re.findall(SYMBOL, file.read_text())}
    checked = {symbol for _, symbol in table_rows(ROOT)}
    assert used == checked | set(re.findall(r"^SAME_CALL\((\w+)", CHECK.read_text(), re.M))
    library = toolkit / "lib/stubs/libnvidia-ml.so"
    exported = subprocess.run(["nm", "-Dj", "--defined-only", library],
                              capture_output=True, text=True, check=True).stdout.split()
    assert used - set(exported) == set()


def test_every_constant_is_checked():
    declared = (ROOT / AGENT).read_text() + (ROOT / LIMITER).read_text()
    names = re.findall(r"\b(k[A-Z]\w+) =", declared)
    assert set(names) == set(re.findall(r"(?:agent|limiter)::(k\w+)", CHECK.read_text()))


@pytest.mark.parametrize("file, right, wrong, blamed", [
    (AGENT, "kTimeout = 10", "kTimeout = 11", "kTimeout"),
    (AGENT, "unsigned gpu, memory", "unsigned memory, gpu", "Utilization"),
    (LIMITER, "unsigned version", "unsigned long version", "NvmlMemoryV2"),
    (TABLE, "<Device, std::uint64_t, EventSet>", "<Device, unsigned, EventSet>", "RegisterEvents"),
    (TABLE, 'ComputeRunningProcesses_v2"', 'ComputeRunningProcesses"', "ComputeRunningProcesses"),
], ids=["constant", "offset", "width", "signature", "symbol"])
def test_a_wrong_declaration_is_caught(toolkit, tmp_path, file, right, wrong, blamed):
    for each in (TABLE, AGENT, LIMITER):
        (tmp_path / each).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / each, tmp_path / each)
    (tmp_path / file).write_text((ROOT / file).read_text().replace(right, wrong))
    found = errors(toolkit, tmp_path, tmp_path)
    assert found and "static assertion failed" in found and blamed in found
