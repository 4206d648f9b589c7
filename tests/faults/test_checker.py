"""Each invariant can fail, and holds at its very limit."""

import pytest

from harness.objects import GIB, gpu_uuid, node, pod
from tests.faults.checker import Checker

A0, A1 = gpu_uuid("a", 0), gpu_uuid("a", 1)
GANG = {"group_name": "g", "min_available": "2"}


@pytest.fixture
def checker():
    checker = Checker({"team": (1000, 12 * GIB)})
    checker.see_node(node("a", 2))
    return checker


def add(checker, name, request, *gpus, space="default", phase="Running", **keys):
    body = pod(name, request, annotations={"sharedgpu/gpu_uuid": ",".join(gpus)},
               spec={"nodeName": "a"} if gpus else {}, **keys)
    checker.see_pod(7, f"{space}/{name}", {**body, "status": {"phase": phase}})


@pytest.mark.parametrize("space, full, gpu, words", [
    ("default", {"request": "1", "gpu_mem": "1"}, A0, "overbooked: 1001 milli"),
    ("default", {"request": "0.1", "gpu_mem": str(16 * GIB)}, A0, f"{16 * GIB + 1} bytes"),
    ("team", {"request": "1", "gpu_mem": "1"}, A1, "quota passed: 1001 milli"),
    ("team", {"request": "0.1", "gpu_mem": str(12 * GIB)}, A1, "quota passed: 101 milli"),
], ids=["share", "memory", "share-quota", "memory-quota"])
def test_one_unit_too_many_for_one_revision_is_a_violation(checker, space, full, gpu, words):
    add(checker, "full", full["request"], A0, space=space, gpu_mem=full["gpu_mem"])
    assert not checker.violations
    add(checker, "more", "0.001", gpu, space=space, gpu_mem="1")
    checker.see_pod(8, f"{space}/more", None)
    [violation] = checker.violations
    assert words in violation and "revision 7" in violation


def test_a_finished_pod_holds_nothing(checker):
    add(checker, "p", "1", A0)
    add(checker, "p", "1", A0, phase="Succeeded")
    add(checker, "q", "1", A0)
    assert not checker.violations


@pytest.mark.parametrize("gpus", [[A0], [A0, A0], [A0, gpu_uuid("b", 0)]])
def test_a_pod_must_have_the_gpus_that_it_asked_for(checker, gpus):
    add(checker, "p", "2", *gpus)
    assert "asked for 2 GPUs" in checker.violations[0]


def test_a_gang_is_partly_bound_until_it_has_once_reached_its_minimum(checker):
    add(checker, "g0", "1", A0, **GANG)
    assert checker.unsettled({}) == ["gang default/g is partly bound"]
    add(checker, "g1", "1", A1, **GANG)
    checker.see_pod(8, "default/g0", None)
    assert not checker.unsettled({})
    checker.see_pod(9, "default/g1", None)
    add(checker, "g2", "1", A0, **GANG)
    assert checker.unsettled({}) == ["gang default/g is partly bound"]


def test_a_share_that_no_pod_holds_is_a_leak(checker):
    add(checker, "p", "0.3", A0)
    assert checker.unsettled({"east": {A0: 300, A1: 0}, "west": {A0: 300, A1: 1}}) == [
        f"west books 1 on {A1}, and its pods 0"]


def test_only_what_fits_must_be_placed(checker):
    add(checker, "p", "0.5", A0, space="team")
    add(checker, "too-large", "2")
    add(checker, "over-quota", "0.3", space="team")
    add(checker, "g0", "0.5", **GANG)
    for name in ("h0", "h1"):
        add(checker, name, "0.6", group_name="h", min_available="2")
    assert not checker.unsettled({})
    add(checker, "g1", "0.5", **GANG)
    add(checker, "small", "0.25", space="team")
    assert checker.unsettled({}) == ["team/small fits and waits", "gang default/g fits and waits"]
