"""One cap for a pod's memory on each GPU, however it is allocated and however it is freed."""

import fcntl
import os
import signal
import time

import pytest

from harness.objects import GIB, MIB
from harness.wait import until
from tests.limiter.pods import CAP, DEVICE_BYTES, INVALID_VALUE, NOT_INITIALIZED

KINDS = ["plain", "pitched", "managed", "async", "pooled", "array", "array3d", "mipmap", "virtual"]
GRAPH_KINDS = ["graph_node", "graph_any", "graph_any_v2", "graph_captured"]
PART = 160 * MIB  # whole granules of every kind


@pytest.mark.parametrize("per_thread", [False, True], ids=["legacy", "ptsz"])
@pytest.mark.parametrize("kind", KINDS + GRAPH_KINDS)
def test_each_kind_is_counted_refused_at_the_cap_and_given_back(machine, kind, per_thread):
    pod = machine.pod(caps={0: 3 * PART})
    probe = pod.start().start_cuda(per_thread=per_thread)
    probe.do("pool", "create")
    probe.allocate(PART)
    assert probe.is_refused(4 * PART, kind) and probe.is_refused(3 * PART, kind)
    assert probe.ledger().bytes == PART and probe.free_bytes() == 2 * PART

    key = probe.allocate(2 * PART, kind)
    assert probe.ledger().bytes == 3 * PART and probe.free_bytes() == 0
    assert pod.refusals() == 2

    probe.do("free", kind, key)
    probe.do("sync")
    assert probe.ledger().bytes == PART and probe.free_bytes() == 2 * PART


def test_a_call_that_the_driver_fails_changes_nothing(machine):
    pod = machine.pod()
    probe = pod.probe()
    key = probe.allocate(CAP // 4, "array")
    assert probe.result("free", "plain", key) == INVALID_VALUE
    assert probe.result("alloc", "virtual", MIB + 1) == INVALID_VALUE
    machine.start().start_cuda().allocate(DEVICE_BYTES - CAP // 2)
    assert probe.is_refused(CAP // 2) and probe.is_refused(CAP // 2, "async")
    assert probe.free_bytes() == CAP // 4  # all that the GPU has
    assert probe.do("nvml", "v1")[2] == CAP // 4 and pod.refusals() == 0


@pytest.mark.parametrize("kind", ["plain", "async", "virtual", "graph_node"])
def test_a_size_near_the_largest_number_is_refused(machine, kind):
    probe = machine.pod().probe()
    probe.allocate(CAP // 2)
    assert probe.is_refused(2**64 - 2 * MIB, kind) and probe.free_bytes() == CAP // 2


def test_a_pool_is_charged_for_what_it_keeps_and_gives_that_up_at_the_cap(machine):
    probe = machine.pod().probe()
    probe.do("pool", "keep", 2**64 - 1)
    probe.do("free", "async", probe.allocate(CAP - MIB, "async"))
    probe.do("sync")
    assert probe.free_bytes() == 0
    probe.do("free", "async", probe.allocate(CAP, "async"))
    probe.do("sync")
    probe.do("pool", "trim", CAP // 2)
    assert probe.free_bytes() == CAP // 2
    probe.allocate(CAP)
    assert probe.ledger().most_bytes == CAP


def test_another_process_gets_what_a_pool_has_released_by_itself(machine):
    pod = machine.pod()
    first, second = pod.probe(), pod.probe()
    key = first.allocate(CAP, "async")
    assert second.is_refused(1)
    first.do("free", "async", key)
    first.do("sync")
    until("the memory to be free", lambda: not second.is_refused(CAP))


def test_a_pool_whose_granule_passes_the_cap_is_refused(machine):
    probe = machine.pod().probe()
    probe.allocate(CAP - 8 * MIB)
    assert probe.is_refused(MIB, "async")
    assert probe.is_refused(MIB, "async"), "the granule that was refused must not serve the next"
    probe.do("sync")
    assert probe.ledger().bytes == CAP - 8 * MIB and probe.free_bytes() == 8 * MIB


def test_what_outlives_its_pool_is_counted_until_it_is_freed(machine):
    probe = machine.pod().probe()
    probe.do("pool", "create")
    keys = [probe.allocate(CAP // 4, "pooled") for _ in range(3)]
    probe.do("free", "pooled", keys[0])
    probe.do("pool", "destroy")
    assert probe.free_bytes() == CAP // 2
    probe.do("free", "pooled", keys[1])
    probe.do("free", "plain", keys[2])
    assert probe.free_bytes() == CAP


def test_virtual_memory_is_counted_until_it_is_both_released_and_unmapped(machine):
    probe = machine.pod().probe()
    probe.allocate(2 * CAP, "host")
    half = CAP // 2
    handles = [probe.allocate(half, "virtual") for _ in range(2)]
    addresses = [probe.do("map", "new", handle, half)[0] for handle in handles]
    for handle in handles:
        probe.do("free", "virtual", handle)
    retained = probe.do("map", "retain", addresses[1])[0]
    assert probe.free_bytes() == 0
    probe.do("map", "undo", addresses[0], CAP)
    assert probe.free_bytes() == half
    probe.do("free", "virtual", retained)
    assert probe.free_bytes() == CAP and probe.ledger().bytes == 0


@pytest.mark.parametrize("end", ["destroy", "release", "reset", "old_release", "old_reset"])
def test_a_contexts_end_frees_what_it_owns_even_with_work_running(machine, end):
    probe = machine.pod(0.5, 0.5).probe()
    if end == "destroy":
        probe.do("context", "create")
    for kind in ("plain", "array", "virtual", "async"):
        probe.allocate(CAP // 4, kind)
    probe.do("launch", "kernel", 1_000_000, 1)
    probe.do("context", end)
    probe.do("context", "retain")
    assert probe.ledger().bytes == CAP // 2 and probe.free_bytes() == CAP // 2
    probe.do("launch", "synced", 1000, 10)


def test_a_release_that_is_not_the_last_frees_nothing(machine):
    probe = machine.pod().probe()
    probe.do("context", "retain")
    probe.allocate(CAP)
    probe.do("context", "release")
    assert probe.is_refused(1)


@pytest.mark.parametrize("form", ["v1", "v2"])
def test_nvml_shows_the_cap_and_the_pods_use_without_cuda(machine, form):
    pod = machine.pod()
    pod.probe().allocate(100 * MIB)
    machine.pod().probe().allocate(CAP)
    viewer = pod.start()
    assert viewer.do("nvml", form, 0)[:3] == [CAP, CAP - 100 * MIB, 100 * MIB]
    assert viewer.do("nvml", form, 1)[0] == DEVICE_BYTES


def test_each_gpu_has_its_own_cap_in_whatever_order_a_process_sees_them(machine):
    pod = machine.pod(1, 1, {0: GIB, 1: 2 * GIB})
    first = pod.probe()
    second = pod.start(FAKE_CUDA_UUIDS=",".join(reversed(machine.uuids))).start_cuda()
    first.allocate(GIB)
    assert second.do("info")[:3] == [2 * GIB] * 3
    second.allocate(GIB)
    first.do("context", "retain", 1)
    assert first.do("info")[:2] == [GIB, 2 * GIB] and first.is_refused(GIB + 1)
    assert (pod.refusals(0), pod.refusals(1)) == (0, 1)


def test_racing_processes_never_pass_the_cap(machine):
    pod = machine.pod()
    probes = [pod.probe() for _ in range(4)]
    for probe in probes:
        probe.send("churn", "-", CAP // 2, 3000)
    _, granted, refused, *_ = map(sum, zip(*(probe.reply() for probe in probes)))
    assert granted > 0 and refused == pod.refusals() > 0
    assert probes[0].ledger().most_bytes == CAP and probes[0].free_bytes() == CAP


def test_a_killed_processs_memory_is_released_wherever_it_was(machine):
    pod = machine.pod()
    survivor = pod.probe()
    survivor.allocate(CAP // 4)
    for round in range(20):
        victim = pod.probe()
        victim.allocate(CAP // 4, KINDS[round % 4])
        victim.send("churn", "-", CAP // 4, 10**9)
        time.sleep(round / 2000)
        assert survivor.is_refused(CAP // 4 * 3)
        victim.kill()
        survivor.do("free", "plain", survivor.allocate(CAP // 4 * 3))


def test_a_child_forked_before_cuda_starts_shares_the_cap(machine):
    pod = machine.pod()
    other, probe = pod.probe(), pod.start()
    other.allocate(CAP // 2)
    probe.do("nvml", "v1")  # which opens the account
    child = probe.do("fork")[0]
    probe.start_cuda().allocate(CAP // 2)
    assert probe.is_refused(1) and other.is_refused(1)
    os.kill(child, signal.SIGKILL)
    assert probe.reply()[1] == signal.SIGKILL
    assert probe.start_cuda().free_bytes() == CAP // 2


def test_a_child_forked_later_neither_frees_nor_keeps_its_parents_memory(machine):
    pod = machine.pod(0.2, 0.2)
    other, probe = pod.probe(), pod.probe().busy("kernel", 50)
    key = probe.allocate(CAP // 2)
    probe.allocate(CAP // 2, "async")
    for _ in range(20):
        probe.do("fork")
        assert probe.result("free", "plain", key) == NOT_INITIALIZED
        assert probe.result("launch", "kernel", 1, 1) == NOT_INITIALIZED
        assert probe.do("exit")[0] == 0
    assert other.is_refused(1)

    probe.do("fork")
    probe.kill()
    assert other.free_bytes() == CAP


def test_a_child_that_closes_its_files_still_shares_the_cap(machine):
    pod = machine.pod()
    pod.probe().allocate(CAP)
    probe = pod.start()
    probe.do("nvml", "v1")
    probe.do("fork")
    probe.do("reuse_files")
    assert probe.start_cuda().is_refused(1)
    probe.do("exit")


def test_a_neighbours_lock_on_the_account_holds_nothing_up(machine):
    pod = machine.pod()
    with pod.account.open("rb") as account:
        fcntl.lockf(account, fcntl.LOCK_SH)
        pod.probe().allocate(CAP)


@pytest.mark.parametrize("current", ["retain", "none"])
def test_a_stream_allocates_on_its_own_gpu_whichever_is_current(machine, current):
    probe = machine.pod(1, 1, {0: GIB, 1: GIB}).probe()
    probe.do("context", "retain", 1)
    probe.do("stream", "new")
    probe.do("context", current, 0)
    probe.allocate(GIB, "async")
    assert probe.is_refused(1, "async")
    probe.do("context", "retain", 1)
    assert probe.ledger().bytes == GIB and probe.free_bytes() == 0


def test_a_pool_of_the_hosts_memory_is_not_counted(machine):
    probe = machine.pod().probe()
    probe.do("pool", "host")
    probe.allocate(2 * CAP, "pooled")
    assert probe.free_bytes() == CAP
