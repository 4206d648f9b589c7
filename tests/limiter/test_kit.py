"""The hardware kit, on the stand-ins and their clock, in a root folder with nothing installed."""

import os
import subprocess
import sys

import pytest

from hardware_kit.assemble import MOST_BYTES, assemble
from harness.objects import GIB, MIB
from tests.limiter.bare_host import BUSY_PID, CSV, IDLE_PID, BareHost

PASSED, FAILED, MISUSED, INCOMPLETE = range(4)


@pytest.fixture(scope="module")
def kit(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kit") / "kit"
    assert assemble(folder) < MOST_BYTES
    return folder


@pytest.fixture
def host(tmp_path, kit, old_system):
    return BareHost(tmp_path, kit, old_system)


def other_than_passed(run):
    return {name: verdict for name, verdict in run.verdicts.items() if verdict != "pass"}


def test_every_check_passes_where_all_agree(host):
    host.install_python()
    run = host.run()
    assert (run.status, other_than_passed(run), len(run.verdicts)) == (PASSED, {}, 28), run.text
    assert "GPU 1: NVIDIA A100-SXM4-40GB, driver 550.54.15" in run.figures["cards"]
    assert "agent 40704 MiB; nvidia-smi 40960 less 256 reserved" in run.figures["inventory-memory"]
    assert "| 67 to 73 | met |" in run.figures["limiter-limits"]
    assert run.text.startswith((host.root / "cellshare-report.txt").read_text() + "The report is")
    # It asked nvidia-smi only for figures, and left nothing behind.
    assert set((host.root / "smi/asked").read_text().splitlines()) == set(host.smi_answers())
    assert os.listdir(host.root / "tmp") == ["trained"]
    assert (host.root / "tmp/trained").read_text().count("--graphs") == 2


@pytest.mark.parametrize("change, check", [
    ({"uuid": "GPU-other"}, "inventory-uuids"), ({"model": "Tesla T4"}, "inventory-models"),
    ({"memoryBytes": 40 * GIB + 3 * MIB}, "inventory-memory")])
def test_a_gpu_that_nvidia_smi_describes_otherwise_fails_that_check(host, change, check):
    host.smi_gpus[1].update(change)
    run = host.run("--only", "inventory")
    assert (run.status, other_than_passed(run)) == (FAILED, {check: "FAIL"}), run.text


def test_an_nvidia_smi_that_knows_of_no_reserve_is_asked_for_the_total(host):
    (host.root / "smi" / f"--query-gpu=memory.total{CSV}").write_text("40704\n40704\n")
    run = host.run("--only", "inventory", without=f"--query-gpu=memory.total,memory.reserved{CSV}")
    assert run.status == PASSED and "40704 less 0 reserved" in run.text, run.text


def test_other_links_fail(host):
    host.smi_link = "NV2"
    run = host.run("--only", "links")
    assert (run.status, other_than_passed(run)) == (FAILED, {"links": "FAIL"}), run.text
    assert "[-1,400]" in run.figures["links"] and "[-1,200]" in run.figures["links"]


def test_a_gpu_that_the_agent_cannot_read_or_misses_fails(host):
    host.nvml.gpus[1]["lost"] = True
    assert "GPU is lost" in host.run("--only", "inventory").figures["inventory-health"]
    del host.nvml.gpus[1]
    assert set(other_than_passed(host.run("--only", "inventory", "--only", "links"))) == {
        "inventory-uuids", "inventory-models", "inventory-memory", "links"}


def test_one_gpu_passes_for_links_and_is_skipped_where_they_are_hidden(host):
    del host.nvml.gpus[1], host.smi_gpus[1]
    assert host.run("--only", "links", without="topo -m").verdicts["links"] == "skipped"
    assert host.run("--only", "links").status == PASSED


@pytest.mark.parametrize("position, change, checks", [
    (1, {"memoryBytes": 2 * GIB}, ["use-process-memory"]),
    (1, {"utilization": 30}, ["use-process-time"]),
    (0, {"utilization": 50}, ["use-gpu", "use-process-time"]),
    (0, {"pid": 7}, ["use-process-memory", "use-process-time"])])
def test_use_that_the_agent_gets_wrong_fails(host, position, change, checks):
    host.nvml.gpus[0]["processes"][position].update(change)
    run = host.run("--only", "use")
    assert other_than_passed(run) == dict.fromkeys(checks, "FAIL"), run.text


def test_processes_of_like_size_are_told_apart_only_by_our_own_pids(host, kit):
    for gpus in (host.nvml.gpus, host.smi_gpus):
        gpus[0]["processes"] += [{**each, "pid": pid, "utilization": 0}
                                 for pid, each in enumerate(gpus[0]["processes"], 1)]
    run = host.run("--only", "use")
    assert run.status == INCOMPLETE, run.text
    assert other_than_passed(run) == {"use-process-memory": "skipped",
                                      "use-process-time": "skipped"}

    # Each load puts its own PID in the drivers' lists, one after the other.
    os.link(kit / "bin/limiter-bench", host.root / "bin/bench")
    host.replace("limiter-bench", f"""#!/bin/sh
        case $2-$4 in hold-1) pid={BUSY_PID} ;; hold-0) pid={IDLE_PID} ;; *) exec bench "$@" ;; esac
        until busybox mkdir /lock; do :; done
        sed -i s/$pid/$$/ /nvml.json /smi/--query-compute-apps*
        busybox rmdir /lock
        exec bench "$@"
        """.encode())
    run = host.run("--only", "use")
    assert run.status == PASSED, run.text


def test_a_limiter_that_limits_nothing_fails(host):
    host.install_python()
    host.replace("libcellshare-limiter.so", (host.root / "lib64/libdl.so.2").read_bytes())
    steps = ["limiter-memory", "limiter-capture", "limiter-alone", "limiter-limits",
             "limiter-requests"]
    run = host.run(*(f"--only={step}" for step in steps), "--only=pytorch-eager")
    assert other_than_passed(run) == dict.fromkeys(
        [*steps, "pytorch-eager-time", "pytorch-eager-memory"], "FAIL"), run.text
    assert "MISSED" in run.figures["limiter-limits"]


@pytest.mark.parametrize("fault", [{"LIMITED_LOSS": "0.2"}, {"EXPANDS": "false"}])
def test_training_that_goes_otherwise_under_the_limiter_fails(host, fault):
    host.install_python()
    run = host.run("--only", "pytorch-expandable", **fault)
    assert other_than_passed(run) == {"pytorch-expandable-steps": "FAIL"}, run.text


def test_without_python_training_is_skipped_and_the_status_says_so(host):
    run = host.run("--only", "pytorch-graphs")
    assert (run.status, other_than_passed(run)) == (INCOMPLETE, {"pytorch-graphs": "skipped"})


def test_without_pytorch_training_is_skipped(kit, tmp_path):
    python = tmp_path / "python"
    python.write_text(f'#!/bin/sh\nexec {sys.executable} -I -S "$@"\n')  # with no packages
    python.chmod(0o755)
    done = subprocess.run([kit / "run", "--only", "pytorch-eager", "--python", python],
                          cwd=tmp_path, capture_output=True, text=True, check=False)
    assert f"skipped  pytorch-eager\n         {sys.executable} has no PyTorch" in done.stdout


def test_a_step_that_hangs_is_stopped_with_its_programs_and_the_next_runs(host):
    pipe = host.root / "smi/topo -m"
    os.mkfifo(pipe)
    run = host.run("--only=links", "--only=limiter-memory", "--time-limit=3", without=pipe.name)
    assert run.verdicts == {"cards": "pass", "links": "FAIL", "limiter-memory": "pass"}, run.text
    assert "`nvidia-smi topo -m` ran out of time" in run.figures["links"]
    with pytest.raises(OSError, match="No such device"):  # the pipe has no reader left
        os.open(pipe, os.O_WRONLY | os.O_NONBLOCK)


def test_without_a_driver_each_step_fails_and_says_why(host):
    for file in ("driver/libcuda.so.1", "driver/libnvidia-ml.so.1", "bin/nvidia-smi"):
        (host.root / file).unlink()
    run = host.run()
    assert run.status == FAILED and "pass" not in run.verdicts.values()
    assert "nvidia-smi: No such file" in run.figures["cards"]
    assert "libnvidia-ml.so.1" in run.figures["inventory"]
    assert "libcuda.so.1" in run.figures["limiter-overhead"]


@pytest.mark.parametrize("arguments, problem", [
    (["--only", "nothing"], "no step"), (["--seconds", "0"], "not a number of seconds"),
    (["--output", "/nowhere/report"], "cannot write"), (["extra"], "no option")])
def test_misuse_runs_nothing(host, arguments, problem):
    run = host.run(*arguments)
    assert (run.status, run.verdicts) == (MISUSED, {}) and problem in run.text
