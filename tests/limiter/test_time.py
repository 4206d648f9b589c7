"""Shares of the GPU's time, on the stand-in's own clock. The benchmark measures real time."""

import os
import random
from pathlib import Path

import pytest

from harness.objects import GIB, MIB
from tests.limiter.pods import CAP, Machine, OnGpu, about, shares

pytestmark = pytest.mark.usefixtures("timed")

GLOBAL, THREAD_LOCAL, RELAXED = range(3)
CAPTURE_UNSUPPORTED, CAPTURE_INVALIDATED = 900, 901


def test_without_the_limiter_busy_processes_get_equal_time_and_a_dead_one_none(machine):
    short, long = (machine.start().start_cuda().busy("kernel", size) for size in (500, 20_000))
    assert shares(short, long, seconds=0.5) == about([0.5, 0.5])
    long.kill()
    assert shares(short, seconds=0.3) == about([1])


def test_the_clock_stands_still_between_commands_and_a_run_repeats_exactly(machine, tmp_path):
    def run(on):
        probes = [on.pod(share, share).probe().busy("synced", 300) for share in (0.3, 0.6)]
        return shares(*probes, seconds=0.2), probes[0].ledger()

    (tmp_path / "other").mkdir()
    other = Machine(tmp_path / "other")
    other.clock = machine.clock
    try:
        assert run(machine) == run(other)
    finally:
        other.clear()


def test_every_kind_of_launch_is_metered(machine):
    probes = {}
    pods = [machine.pod(0.04, 0.04) for _ in range(10)]
    for call in ("kernel", "ex", "cooperative", "graph", "oldest", "grid", "grid_async"):
        for per_thread in (False, True)[:1 + (call in ("ex", "cooperative", "graph"))]:
            probe = pods.pop().start().start_cuda(per_thread=per_thread)
            probe.do("stream", "new")
            probe.do("capture", "begin")
            probe.do("launch", "kernel", 250, 4)
            probe.do("capture", "end")
            probe.do("stream", "null")
            probes[call, per_thread] = probe.busy(call)
    # One that got away would take all that the others leave.
    for call, share in zip(probes, shares(*probes.values(), seconds=4)):
        assert 0 < share < 0.06, call


@pytest.mark.parametrize("small, large", [(50, 20_000), (20_000, 50)])
def test_limits_hold_whatever_the_kernels_length(machine, small, large):
    found = shares(machine.pod(0.2, 0.2).probe().busy("kernel", small),
                   machine.pod(0.6, 0.6).probe().busy("kernel", large))
    assert found == about([0.2, 0.6], 3)


def test_a_pod_is_not_charged_less_beside_one_that_gives_its_slices_up(machine):
    pod = machine.pod(0.5, 0.5)
    machine.pod(0, 1).probe().busy("synced", 50)
    assert shares(pod.probe().busy()) == about([0.5], 3)


def test_a_pod_that_awaits_each_short_kernel_is_not_charged_for_a_neighbours_slices(machine):
    pod, neighbour = machine.pod(0.3, 0.3), machine.pod(0.2, 1)
    assert shares(pod.probe().busy("synced", 200), neighbour.probe().busy())[0] == about(0.3, 3)


def test_a_pods_processes_share_its_limit_and_are_counted_once(machine):
    pod = machine.pod(0.3, 0.3)
    # At first each process queues all that the pod can afford, which it then pays back.
    assert sum(shares(*(pod.probe().busy() for _ in range(3)), settle=2)) == about(0.3, 3)
    assert 2 < pod.throttled_seconds() < 4  # the seconds that have passed


@pytest.mark.parametrize("processes", [1, 3])
def test_the_request_is_honoured_against_a_neighbour_with_no_limit(machine, processes):
    neighbour = machine.pod(0.2, 1)
    probe = machine.pod(0.7, 1).probe().busy()
    own, *others = shares(probe, *(neighbour.probe().busy() for _ in range(processes)))
    assert [own, sum(others)] == about([0.7, 0.3], 3)


def test_idle_time_goes_to_a_pod_past_its_request_also_after_a_kill(machine):
    victim = machine.pod(0.8, 1).probe().busy()
    pod = machine.pod(0.2, 1)
    probe = pod.probe().busy()
    assert shares(probe) == about([0.2], 3)
    victim.kill()
    assert shares(probe, seconds=1) == about([1])
    throttled = pod.throttled_seconds()
    probe.sleep(0.2)
    assert pod.throttled_seconds() == throttled


def test_a_pod_on_another_gpu_is_no_neighbour(machine):
    elsewhere = machine.pod(0.9, 1, {1: CAP}).probe().on(1)
    pod = machine.pod(0.1, 1)
    assert shares(elsewhere.busy(), pod.probe().busy()) == about([1, 1])
    assert pod.throttled_seconds() == 0


def test_each_gpu_of_a_pod_has_a_limit_of_its_own(machine):
    pod = machine.pod(0.3, 0.3, {0: CAP, 1: CAP})
    probe = pod.probe().busy("kernel", 20_000).on(1).busy("kernel", 500)
    # With one limit for both, each would get half as much.
    assert shares(OnGpu(probe, 0), OnGpu(probe, 1)) == about([0.3, 0.3], 3)
    assert pod.throttled_seconds(0) > 0 and pod.throttled_seconds(1) > 0


@pytest.mark.parametrize("crowded", [0, 1])
def test_a_pod_gives_way_only_on_the_gpu_where_a_neighbour_is_owed(machine, crowded):
    free = 1 - crowded
    neighbour = machine.pod(0.8, 1, {crowded: CAP}).probe().on(crowded).busy()
    machine.pod(0.8, 1, {free: CAP})  # idle, but enough to have that GPU metered
    pod = machine.pod(0.2, 1, {0: CAP, 1: CAP})
    probe = pod.probe().busy().on(1).busy()
    owed, beside, alone = shares(neighbour, OnGpu(probe, crowded), OnGpu(probe, free))
    assert [owed, beside, alone] == about([0.8, 0.2, 1], 3)
    assert pod.throttled_seconds(crowded) > 0 == pod.throttled_seconds(free)


def test_a_pods_request_on_its_second_gpu_is_honoured(machine):
    probe = machine.pod({0: 0.1, 1: 0.8}, 1, {0: CAP, 1: CAP}).probe().on(1).busy()
    neighbour = machine.pod(0.2, 1, {1: CAP}).probe().on(1).busy()
    assert shares(probe, neighbour) == about([0.8, 0.2], 3)


def test_a_gpu_without_an_account_keeps_its_cap_and_the_log_says_so(machine):
    pod = machine.pod(0.3, 0.3, {0: CAP, 1: CAP})
    (pod.root / "accounts/1").unlink()
    probe = pod.probe().on(1)
    probe.do("launch", "synced", 100, 10)
    assert probe.is_refused(CAP + 1) and "time on it is not limited" in machine.errors()


def test_a_whole_gpu_is_not_metered(machine):
    probe = machine.pod(1, 1, {0: GIB}).probe()
    probe.do("launch", "kernel", 100, 100)
    assert len(list(Path(f"/proc/{probe.process.pid}/task").iterdir())) == 1


def test_the_stand_in_breaks_a_capture_as_the_driver_does(machine):
    probe = machine.start().start_cuda()
    probe.do("capture", "begin", GLOBAL)
    assert probe.result("alloc", "plain", 1) == CAPTURE_UNSUPPORTED
    assert probe.result("capture", "end") == CAPTURE_INVALIDATED


@pytest.mark.parametrize("other_thread", [False, True], ids=["alone", "other-thread"])
@pytest.mark.parametrize("mode", [GLOBAL, THREAD_LOCAL, RELAXED])
def test_captures_hold_while_the_pod_is_throttled(machine, mode, other_thread):
    pod = machine.pod(0.3, 0.3)
    probe = pod.probe()
    probe.allocate(MIB, "async")  # so that there is a pool to recount
    if other_thread:
        probe.do("stream", "new")
        probe.busy()
    probe.do("stream", "new")
    for _ in range(20):
        probe.do("launch", "kernel", 40_000, 2)
        probe.do("capture", "begin", mode)
        probe.do("launch", "kernel", 1000, 5)
        probe.do("launch", "cooperative", 1000, 1)
        probe.allocate(MIB, "async")
        probe.allocate(2 * MIB, "virtual")
        probe.free_bytes()
        probe.sleep(0.01)
        assert probe.do("capture", "end")[0] == 7
        probe.do("launch", "graph", 0, 1)
    assert pod.throttled_seconds() > 0.3


@pytest.mark.parametrize("queued", [0, 6])
def test_a_kernel_that_waits_for_a_later_launch_does_not_deadlock(machine, queued):
    pod = machine.pod(0.5, 0.5)
    probe = pod.probe()
    probe.do("stream", "new")
    probe.do("launch", "wait_for_flag", 0, 1)
    probe.sleep(0.4)  # which puts the pod in debt
    probe.do("launch", "kernel", 10, queued)
    probe.do("stream", "new")
    probe.do("launch", "set_flag", 0, 1)
    probe.do("sync")
    assert pod.throttled_seconds() > 0


def test_kernels_that_outlast_the_patience_for_a_deadlock_are_still_throttled(machine):
    probe = machine.pod(0.2, 0.2).probe().busy("kernel", 400_000)
    assert shares(probe, seconds=20) == about([0.2], 5)


def test_a_neighbour_that_wrecks_its_own_account_does_no_harm(machine):
    wrecked = machine.pod()
    probe = machine.pod(0.4, 0.4).probe().busy()
    probe.allocate(CAP // 2)
    size = wrecked.account.stat().st_size
    before = probe.ledger()
    for content in [b"", b"\xff" * size, b"\x7f" * size, random.Random(1).randbytes(size),
                    b"\x80" * 999]:
        wrecked.account.write_bytes(content)
        probe.sleep(0.4)
    os.unlink(wrecked.account)
    after = probe.ledger()
    assert (after.own_time - before.own_time) / (after.now - before.now) == about(0.4, 5)
    assert probe.free_bytes() == CAP // 2


def test_a_program_ends_cleanly_while_it_is_throttled(machine):
    pod = machine.pod(0.05, 0.05)
    probe = pod.probe().busy("kernel", 20_000)
    probe.sleep(0.2)
    assert pod.throttled_seconds() > 0
    assert probe.exit() == 0 and machine.errors() == ""


def test_a_launch_is_metered_by_its_streams_context_without_a_current_one(machine):
    pod = machine.pod(0.2, 0.2)
    probe = pod.probe()
    probe.do("stream", "new")
    probe.do("context", "none")
    probe.do("launch", "synced", 10_000, 15)
    assert pod.throttled_seconds() > 0


def test_a_green_context_ends_with_work_running(machine):
    probe = machine.pod(0.5, 0.5).probe()
    probe.do("context", "create")
    probe.do("launch", "kernel", 1_000_000, 1)
    probe.do("context", "green_destroy")
    probe.do("context", "retain")
    probe.do("launch", "synced", 1000, 10)


def test_with_no_limit_and_an_idle_neighbour_much_can_queue_behind_a_waiting_kernel(machine):
    machine.pod()
    probe = machine.pod(0.2, 1).probe()
    probe.do("stream", "new")
    probe.do("launch", "wait_for_flag", 0, 1)
    probe.do("launch", "kernel", 10, 1000)
    probe.do("launch", "set_flag", 0, 1)
    probe.do("sync")


def test_once_a_long_kernel_has_ended_by_itself_the_next_is_taken_for_no_deadlock(machine):
    probe = machine.pod(0.5, 0.5).probe()
    probe.do("launch", "synced", 900_000, 1)
    probe.do("launch", "kernel", 900_000, 1)
    probe.sleep(0.3)  # which puts the pod in debt again
    probe.do("launch", "kernel", 10, 1)
    assert probe.ledger().own_time >= 1.8e9
