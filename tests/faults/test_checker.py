"""Each invariant can fail, and holds at its very limit."""

import itertools
import json

import pytest

from harness.objects import GIB, gpu_uuid, node, pod
from tests.faults.checker import Checker

A0, A1 = gpu_uuid("a", 0), gpu_uuid("a", 1)
GANG = {"group_name": "g", "min_available": "2"}


@pytest.fixture
def checker():
    checker = Checker({"team": (1000, 12 * GIB), "weighed": (500, None)})
    checker.see_node(1, "a", node("a", 2))
    return checker


def add(checker, name, request, *gpus, space="default", phase="Running", spec=None, owner=None,
        **keys):
    body = pod(name, request, annotations={"sharedgpu/gpu_uuid": ",".join(gpus)},
               spec={**({"nodeName": "a"} if gpus else {}), **(spec or {})}, **keys)
    body["metadata"].update(uid=name, ownerReferences=[{"uid": owner}] if owner else [])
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


def test_a_quota_without_memory_weighs_the_larger_part(checker):
    add(checker, "p", "0.1", A0, space="weighed", gpu_mem=str(4 * GIB))
    add(checker, "q", "0.25", A0, space="weighed", gpu_mem="1")
    add(checker, "waits", "0.001", space="weighed")
    assert not checker.violations and not checker.unsettled({})
    add(checker, "q", "0.25", A0, space="weighed", gpu_mem=str(4 * GIB + 1))
    assert "weighing 501" in checker.violations[0]


def test_parts_of_several_gpus_are_booked_on_each(checker):
    add(checker, "p", "0.5", A0, A1, gpu_count="2")
    assert not checker.violations and not checker.unsettled({"east": {A0: 500, A1: 500}})
    add(checker, "q", "0.5", A0, gpu_count="2")
    assert "asked for 2 GPUs" in checker.violations[0]


@pytest.mark.parametrize("early, side, booked", [
    ("0.1", A0, {A0: 800, A1: 0}), ("0.9", A0, {A0: 900, A1: 0}), ("0.7", A1, {A0: 700, A1: 200})])
def test_containers_add_up_and_reuse_an_init_containers_room(checker, early, side, booked):
    keys = {"gpu_request.early": early, "gpu_request.main": "0.6", "gpu_request.side": "0.2",
            "gpu_uuid.early": A0, "gpu_uuid.main": A0, "gpu_uuid.side": side}
    add(checker, "p", None, A0, spec={"initContainers": [{"name": "early"}]}, **keys)
    assert not checker.violations and not checker.unsettled({"east": booked})


@pytest.mark.parametrize("before, now, found", [
    ("job", "job", []), ("job", "next", ["gang default/g is partly bound"]),
    (None, None, ["gang default/g is partly bound"])])
def test_a_succeeded_member_counts_only_for_its_controller(checker, before, now, found):
    add(checker, "g0", "1", A0, phase="Succeeded", owner=before, **GANG)
    add(checker, "g1", "1", A0, owner=now, **GANG)
    assert checker.unsettled({}) == found


def test_a_short_gang_is_owed_its_missing_members_only_together(checker):
    gang = {"group_name": "g", "min_available": "3"}
    for phase in ("Running", "Failed"):
        add(checker, "g0", "0.5", A0, **gang)
        add(checker, "g1", "0.5", A0, phase=phase, **gang)
        add(checker, "g2", "0.5", A1, phase=phase, **gang)
    add(checker, "other", "1", A1)
    add(checker, "g3", "0.5", **gang)
    add(checker, "g4", "0.5", **gang)
    assert not checker.unsettled({})
    checker.see_pod(8, "default/other", None)
    assert checker.unsettled({}) == ["gang default/g fits and waits"]


@pytest.mark.parametrize("body", [None, {**node("a", 2), "spec": {"unschedulable": True}}])
def test_nothing_is_owed_a_place_on_a_closed_node(checker, body):
    add(checker, "p", "1")
    checker.see_node(8, "a", body)
    assert not checker.unsettled({})
    checker.see_node(9, "a", node("a", 2))
    assert checker.unsettled({}) == ["default/p fits and waits"]


def test_a_pod_that_could_preempt_must_do_so(checker):
    add(checker, "low", "2", A0, A1, spec={"priority": 1})
    add(checker, "equal", "1", spec={"priority": 1})
    add(checker, "never", "1", spec={"priority": 2, "preemptionPolicy": "Never"})
    add(checker, "high", "1", spec={"priority": 2})
    assert checker.unsettled({}) == ["default/high could preempt and waits"]


class Story:
    """A made-up history, one revision a step. A pod's UID is its name, so names are hexadecimal."""

    def __init__(self):
        self.checker, self._bodies, self._revisions = Checker(), {}, itertools.count(1)
        for name in "abc":
            self.checker.see_node(next(self._revisions), name, node(name, 2))

    def create(self, name, priority=0, policy="PreemptLowerPriority", **keys):
        body = pod(name, "1", spec={"priority": priority, "preemptionPolicy": policy}, **keys)
        body["metadata"]["uid"] = name
        self._bodies[name] = body
        self._write(name)

    def bind(self, name, on, index=0):
        self._bodies[name]["spec"]["nodeName"] = on
        self._notes(name)["sharedgpu/gpu_uuid"] = gpu_uuid(on, index)
        self._write(name)

    def run(self, name, on, index=0, **how):
        self.create(name, **how)
        self.bind(name, on, index)

    def reserve(self, name, on):
        self._notes(name)["sharedgpu/reserved"] = on and json.dumps(
            {"node": on, "gpus": [{"uuid": gpu_uuid(on, 0)}]})
        self._write(name)

    def evict(self, name, preemptor=None):
        self._bodies[name]["status"] = {"conditions": [{"reason": "EvictionByEvictionAPI"}]}
        self._write(name)
        self.delete(name)
        if preemptor:
            self.tell(name, preemptor)

    def tell(self, victim, preemptor):
        self.checker.evictions.see_event(next(self._revisions), {
            "reason": "Preempted", "involvedObject": {"uid": victim},
            "message": f"Evicted to make room for pod {preemptor}, which has a higher priority."})

    def preempt(self, victim, on, preemptor="f"):
        self.reserve(preemptor, on)
        self.evict(victim, preemptor)

    def delete(self, name):
        del self._bodies[name]
        self._write(name)

    def fault(self, **scope):
        revision = next(self._revisions)
        self.checker.evictions.fault("a fault", revision, **scope).end(revision)

    def close(self, name):
        self.checker.see_node(next(self._revisions), name, None)

    def recover(self):
        self.run("ee", "c", 1)

    def violations(self):
        assert not self.checker.violations
        return [text.split(", ", 1)[1] for text in self.checker.evictions.judge()[0]]

    def counts(self):
        return self.checker.evictions.judge()[1]

    def _notes(self, name):
        return self._bodies[name]["metadata"]["annotations"]

    def _write(self, name):
        self.checker.see_pod(next(self._revisions), f"default/{name}", self._bodies.get(name))


@pytest.fixture
def story():
    """a0 and b0 run, and f waits with a higher priority."""
    story = Story()
    story.run("a0", "a")
    story.run("b0", "b")
    story.create("f", priority=10)
    return story


def in_vain(how):
    return [f"default/a0: evicted in vain for default/f, which {how}"]


def test_an_eviction_is_in_vain_until_the_preemptor_starts(story):
    story.preempt("a0", "a")
    story.fault()  # which left it the room
    assert story.violations() == in_vain("still waits")
    story.bind("f", "a")
    assert not story.violations() and story.counts()["preemptors started"] == 1


def test_nothing_excuses_evicting_for_a_pod_that_could_never_run(story):
    story.preempt("a0", "a")
    story.fault()
    story.close("a")
    story.delete("f")
    assert story.violations() == in_vain("never started")


def rival(priority, index, **how):
    return lambda story: story.run("dd", "a", index, priority=priority, **how)


@pytest.mark.parametrize("meanwhile, excuse", [
    (lambda story: None, None),
    (Story.fault, "a fault"),
    (lambda story: story.fault(space="default"), "a fault"),
    (lambda story: story.fault(space="other"), None),
    (lambda story: story.fault(pod="default/f"), "a fault"),
    (lambda story: story.fault(pod="default/other"), None),
    (lambda story: story.close("a"), "its node was closed"),
    (lambda story: story.close("c"), None),
    (rival(11, 0), "a higher priority took the room"),
    (rival(11, 1), None),
    (rival(10, 0), None),
    (rival(11, 0, policy="Never"), None),
], ids=["nothing", "fault", "its-quota", "another-quota", "its-binding", "another-binding",
        "its-node", "another-node", "higher", "higher-on-another-gpu", "equal", "never"])
@pytest.mark.parametrize("how", ["evicted again", "still waits"])
def test_only_what_touches_the_room_excuses_its_loss(story, meanwhile, excuse, how):
    story.preempt("a0", "a")
    meanwhile(story)
    story.reserve("f", None)
    if how == "evicted again":
        story.preempt("b0", "b")
        story.bind("f", "b")
    assert story.violations() == ([] if excuse else in_vain(how))
    assert story.counts()[f"excused: {excuse}"] == bool(excuse)


@pytest.mark.parametrize("priority, excused", [(11, True), (10, False)])
def test_under_a_quota_a_higher_priority_may_take_that_instead(story, monkeypatch, priority,
                                                               excused):
    monkeypatch.setattr("tests.faults.evictions.LIMITED", "default")
    story.preempt("a0", "a")
    rival(priority, 1)(story)
    story.reserve("f", None)
    assert story.violations() == ([] if excused else in_vain("still waits"))


@pytest.mark.parametrize("fault", [Story.fault, lambda story: story.close("a")])
@pytest.mark.parametrize("recovered", [False, True])
def test_an_earlier_fault_excuses_only_until_a_later_pod_is_bound(story, fault, recovered):
    story.create("cc")
    fault(story)
    story.bind("cc", "c")  # its Binding may have been in flight
    if recovered:
        story.recover()
    story.preempt("a0", "a")
    story.reserve("f", None)
    assert story.violations() == (in_vain("still waits") if recovered else [])


def test_a_fault_after_the_room_was_lost_is_no_excuse(story):
    story.preempt("a0", "a")
    story.reserve("f", None)
    story.fault()
    assert story.violations() == in_vain("still waits")


def test_a_gang_that_preempts_must_start_whole(story):
    for name in ("f0", "f1"):
        story.create(name, priority=10, **GANG)
    story.preempt("a0", "a", "f0")
    story.bind("f0", "a")
    assert story.violations() == ["default/a0: evicted in vain for default/f0, which still waits"]
    story.bind("f1", "c")
    assert not story.violations()


def test_a_later_run_under_a_gangs_name_does_not_redeem_it(story):
    story.create("f0", priority=10, **GANG)
    story.preempt("a0", "a", "f0")
    story.delete("f0")
    story.run("f1", "a", **GANG)
    story.run("f2", "c", **GANG)
    assert story.violations() == ["default/a0: evicted in vain for default/f0, which never started"]


@pytest.mark.parametrize("how", [{"priority": 0}, {"priority": 10, "policy": "Never"}])
def test_a_preemptor_must_have_the_right(story, how):
    story.create("dd", **how)
    story.preempt("a0", "a", "dd")
    story.bind("dd", "a")
    assert story.violations() == ["default/a0: evicted for default/dd, which may not preempt it"]


def test_the_room_must_be_recorded_before_anybody_is_evicted(story):
    story.evict("a0", "f")
    story.reserve("f", "a")
    story.bind("f", "a")
    assert story.violations() == ["default/a0: evicted for default/f, with no room recorded"]


@pytest.mark.parametrize("reserved, loses_events", itertools.product([False, True], repeat=2))
def test_an_eviction_with_no_event_needs_a_preemptor_and_a_crash(story, reserved, loses_events):
    story.reserve("f", "a" if reserved else None)
    story.evict("a0")
    story.fault(loses_events=loses_events)
    story.bind("f", "a")
    assert story.violations() == (
        [] if reserved and loses_events else ["default/a0: evicted for nobody"])


@pytest.mark.parametrize("overtaken", [False, True])
def test_a_crash_does_not_explain_an_event_that_a_later_one_overtook(story, overtaken):
    story.reserve("f", "a")
    story.evict("a0")
    (story.evict if overtaken else story.delete)("b0")
    story.tell("b0", "f")
    story.fault(loses_events=True)
    story.bind("f", "a")
    assert story.violations() == (["default/a0: evicted for nobody"] if overtaken else [])


def test_a_gang_is_evicted_for_nobody_only_if_it_never_was_whole(story):
    story.run("c0", "c", **GANG)
    story.evict("c0")
    assert not story.violations()
    story.run("c1", "c", 0, **GANG)
    story.run("c2", "c", 1, **GANG)
    story.evict("c1")
    assert story.violations() == ["default/c1: evicted for nobody"]
