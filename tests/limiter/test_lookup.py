"""The limiter gets in the way of every path to the driver, and of nothing else."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from hardware_kit.old_glibc import old_glibc_flags
from harness.objects import MIB
from harness.wait import PATIENCE, until
from tests.limiter.pods import CAP, DEVICE_BYTES, INVALID_VALUE, SUCCESS, about, built, shares

DEFAULT, NEXT, LIBC, DRIVER = range(4)
FOUND, MISSING = [1, 0, 0], [0, 1, 0]  # dlerror names what is missing, once

WAYS = [("link", 13000), ("handle", 13000), ("default", 13000), ("proc", 11080), ("proc", 13000),
        ("proc_v2", 12040), ("proc_v2", 13000), ("itself", 11030), ("itself", 12000),
        ("itself", 13000)]


@pytest.mark.parametrize("per_thread", [False, True], ids=["legacy", "ptsz"])
@pytest.mark.parametrize("way, version", WAYS)
def test_each_way_of_finding_the_driver_is_limited(timed, way, version, per_thread):
    pod = timed.pod(0.01, 0.01)
    program = built("limiter-probe-linked" if way == "link" else "limiter-probe")
    probe = pod.start(program, FAKE_CUDA_VERSION=str(version)).start_cuda(way, per_thread, version)
    probe.allocate(CAP // 2)
    probe.allocate(CAP // 2, "async")
    assert probe.is_refused(1) and probe.is_refused(1, "async")
    assert probe.do("info")[:3] == [0, CAP, CAP]

    if per_thread:  # the null stream is still the thread's own, which alone can be captured
        probe.do("capture", "begin")
        probe.do("launch", "kernel", 1000, 3)
        assert probe.do("capture", "end")[0] == 3
    probe.busy("kernel", 5000).sleep(0.1)
    assert pod.throttled_seconds() > 0


def test_a_newer_signature_passes_through_and_the_rest_stay_limited(machine):
    probe = machine.pod().start(FAKE_CUDA_VERSION="14000").start_cuda(version=13000)
    assert probe.is_refused(CAP + 1)
    probe.do("newer_alloc", "-", 2 * CAP)
    assert probe.ledger().bytes == 2 * CAP


@pytest.mark.parametrize("name, version, answer", [
    ("cuInit", 13000, [SUCCESS, 1, 0]), ("cuNothing", 13000, [SUCCESS, 0, 1]),
    ("cuLaunchKernelEx", 11030, [SUCCESS, 0, 2]), ("cuMemAlloc", 99000, [INVALID_VALUE, 0, 0])])
def test_the_drivers_answers_come_back_unchanged(machine, name, version, answer):
    probe = machine.pod().probe()
    probe.send("ask", name, version)
    assert probe.reply()[:3] == answer


def test_dlsym_and_dlerror_answer_as_they_do_without_the_limiter(machine):
    for probe in (machine.start().start_cuda(), machine.pod().probe()):
        for name, where, answer in [
                ("printf", DEFAULT, FOUND), ("printf", NEXT, FOUND), ("absent", DEFAULT, MISSING),
                ("absent", NEXT, MISSING), ("cuMemAlloc_v2", DRIVER, FOUND),
                ("cuMemAlloc_v2", LIBC, MISSING), ("cuNothing", DRIVER, MISSING),
                ("nvmlDeviceGetMemoryInfo", DRIVER, MISSING)]:
            assert probe.do("dlsym", name, where)[:3] == answer, (name, where)


def test_rtld_next_still_means_after_the_caller(machine):
    both = f"{built('libcellshare-limiter.so')} {built('libother_preload.so')}"
    assert machine.pod().start(LD_PRELOAD=both).start_cuda().is_refused(CAP + 1)
    assert set(machine.errors().splitlines()) == {"found libc's"}


def test_a_program_that_never_touches_cuda_is_unaffected(machine):
    probe = machine.pod(0.1, 0.1).start()
    for name in ("cuInit", "cuMemAlloc_v2", "cuGetProcAddress", "nvmlDeviceGetMemoryInfo"):
        for where in (DEFAULT, NEXT):
            assert probe.do("dlsym", name, where)[:3] == MISSING, (name, where)
    process = Path(f"/proc/{probe.process.pid}")
    assert len(list(process.glob("task/*"))) == 1
    assert sorted(file.name for file in process.glob("fd/*")) == ["0", "1", "2"]
    maps = (process / "maps").read_text()
    assert "libcellshare-limiter" in maps and not re.search("libcuda|/account$", maps, re.M)
    assert probe.exit() == 0 and machine.errors() == ""


def test_without_its_files_it_says_so_and_limits_nothing(machine):
    pod = machine.pod()
    pod.account.unlink()
    probe = pod.probe()
    probe.allocate(2 * CAP)
    probe.do("launch", "kernel", 10, 10)
    assert probe.do("info")[1] == DEVICE_BYTES
    assert machine.errors().count("not limited") == 1


def test_it_needs_only_libc_and_no_version_of_it():
    def read(option):
        return subprocess.run(["readelf", "--wide", option, built("libcellshare-limiter.so")],
                              check=True, capture_output=True, text=True).stdout

    assert set(re.findall(r"NEEDED.*\[(.*)\]", read("--dynamic"))) == {"libc.so.6"}
    assert "PATH" not in read("--dynamic")
    assert "@" not in read("--dyn-syms")


def test_it_works_on_glibc_2_28(machine, old_system):
    machine.clock = old_system / "libfake-clock.so"
    pod = machine.pod(0.2, 0.2)
    # Every symbol is bound at once, so one that this glibc lacks fails even if it is never called.
    probe = pod.start(old_system / "loader", old_system / "probe", LD_LIBRARY_PATH=old_system,
                      LD_BIND_NOW="1").start_cuda()
    assert f"{old_system}/libc.so.6" in Path(f"/proc/{probe.process.pid}/maps").read_text()
    probe.allocate(CAP - MIB)
    assert probe.is_refused(2 * MIB)
    assert shares(probe.busy()) == about([0.2])
    assert probe.do("dlsym", "absent", NEXT)[:3] == MISSING
    assert probe.exit() == 0 and machine.errors() == ""


def test_it_throttles_on_glibc_2_28_in_a_program_without_libpthread(machine, old_system):
    pod = machine.pod(0.2, 0.2)  # in real time, since the stand-in's clock brings libpthread
    probe = pod.start(old_system / "loader", old_system / "lone-probe", LD_LIBRARY_PATH=old_system)
    probe.do("dlsym", "printf", DEFAULT)
    assert "libpthread" not in Path(f"/proc/{probe.process.pid}/maps").read_text()
    probe.start_cuda()
    until("a launch to be throttled",
          lambda: probe.do("launch", "synced", 100_000, 1) and pod.throttled_seconds())
    assert probe.exit() == 0 and machine.errors() == ""


def compiled(folder, source, *flags):
    subprocess.run(["gcc", "-xc", "-", "-o", folder / "program", *flags], input=source, text=True,
                   check=True)
    return folder / "program"


def test_a_program_runs_on_an_old_glibc_that_has_only_libc(machine, old_system, tmp_path):
    shutil.copy(old_system / "libc.so.6", tmp_path)
    program = compiled(tmp_path, "int main(void) { return 7; }", *old_glibc_flags())
    process = machine.pod().start(old_system / "loader", program, LD_LIBRARY_PATH=tmp_path,
                                  LD_BIND_NOW="1").process
    assert process.wait(PATIENCE) == 7 and machine.errors() == ""


def test_a_program_built_with_the_address_sanitizer_runs(machine, tmp_path):
    program = compiled(tmp_path, "int main(void) { return 7; }", "-fsanitize=address")
    assert machine.pod().start(program).process.wait(PATIENCE) == 7 and machine.errors() == ""
