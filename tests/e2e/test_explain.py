"""`cellshare explain`. Where it gives advice, the test follows it and the pod must be bound."""

import json
import re

import pytest
import yaml

from harness.api import NODES
from harness.objects import GIB, node, pod
from harness.wait import until
from tests.e2e.commands import as_json, command
from tests.e2e.rules import gang, rank
from tests.e2e.support import wait_decided

NVLINK = [[-1, 200], [200, -1]]


def ruled_out(explanation):
    return {each["node"]: " ".join(reason["text"] for reason in each["reasons"])
            for each in explanation["ruledOut"]}


def dry_run(cluster, body, *flags):
    return as_json(cluster, "explain", "-f", "-", *flags, stdin=yaml.safe_dump(body))


def test_a_waiting_pod_gets_numbers_the_nearest_miss_and_advice_that_works(cluster):
    cluster.add_nodes(node("full", 1), node("tight", 1), node("small", 1, memory=4 * GIB),
                      node("failed", 1, unhealthy=[0]), node("cpu"),
                      node("tainted", 1, taints=[{"key": "team", "effect": "NoSchedule"}]))
    cluster.place(pod("hog", "0.9", on="full"))
    cluster.place(pod("crumb", "0.1", gpu_mem="1Gi", on="tight"))
    cluster.place(pod("wide", "0.1", gpu_mem="9Gi", on="tight"))
    cluster.submit(pod("p", "0.5", gpu_mem="8Gi"))
    wait_decided(cluster, 3)

    found = as_json(cluster, "explain", "p")
    assert (found["state"], found["place"]) == ("waiting", None)
    assert found["request"] == "0.5 of a GPU, 8Gi of GPU memory"
    assert list(ruled_out(found).items()) == [
        ("tight", "asked for 8Gi of GPU memory; the most that is free beside enough share is 6Gi"),
        ("full", "asked for a share of 0.5; the most that is free on one GPU is 0.1"),
        ("tainted", "the pod does not tolerate its taint team:NoSchedule"),
        ("failed", "asked for 1 GPU; healthy and not in MIG mode: 0"),
        ("small", "asked for 8Gi of GPU memory; its GPUs have 4Gi"),
        ("cpu", "it has no GPUs that cellshare manages")]
    assert found["remedies"] == ["set sharedgpu/gpu_mem to 6Gi: it then fits on tight",
                                 "wait for default/wide to end on tight",
                                 "add a toleration of team:NoSchedule (for tainted)"]
    text = command(cluster, "explain", "pod/p").stdout
    assert "Nearest miss\n  tight: asked for 8Gi" in text and "kube-scheduler last said" in text

    cluster.cellshare.kill()
    without_server = as_json(cluster, "explain", "p")
    assert ruled_out(without_server) == ruled_out(found)
    # If kube-scheduler has tried again meanwhile and failed, a fourth points to doctor.
    assert without_server["remedies"][:3] == found["remedies"]

    cluster.cellshare.start()
    cluster.refuse(pod("over", "0.5", gpu_mem="6145Mi"))
    assert cluster.place(pod("advised", "0.5", gpu_mem="6Gi")).node == "tight"


@pytest.mark.parametrize(("keys", "words"), [
    ({"request": "4"}, "asked for 4 whole GPUs; it has 2"),
    ({"request": "2"}, "asked for 2 whole GPUs; wholly free: 0"),
    ({"request": "0.9"}, "the most that is free on one GPU is 0.4"),
    ({"request": "0.9", "gpu_mem": "15Gi"}, "the most that is free on one GPU is 0.4"),
    ({"request": "0.1", "gpu_model": "T4"}, 'it has "Tesla T4", not the model asked for'),
])
def test_the_first_suggested_request_is_placed(cluster, keys, words):
    cluster.add_nodes(node("n1", 2))
    cluster.place(pod("a", "0.6"))
    cluster.place(pod("b", "0.7"))
    found = dry_run(cluster, pod("p", **keys))
    assert words in ruled_out(found)["n1"]
    advised = pod("p", **keys)
    advised["metadata"]["labels"].update(re.findall(
        r'(sharedgpu/\w+) to (?:the model\'s whole name, )?"?([\w.-]+)', found["remedies"][0]))
    assert cluster.place(advised).node == "n1"


def test_it_agrees_with_kube_schedulers_own_filters(cluster):
    cluster.add_nodes(node("n1", 1, labels={"pool": "a"}, resources={"example.com/fpga": "1"}),
                      node("n2", 1, taints=[{"key": "k", "value": "v", "effect": "NoExecute"}]),
                      node("n3", 1), node("n4", 1, resources={"pods": "0"}))
    cluster.api.patch(f"{NODES}/n3", {"spec": {"unschedulable": True}})
    cluster.settle()

    def affinity(**term):
        return {"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {
            "nodeSelectorTerms": [term]}}}}

    not_a = affinity(matchExpressions=[{"key": "pool", "operator": "NotIn", "values": ["a"]}])
    named = affinity(matchFields=[{"key": "metadata.name", "operator": "In", "values": ["n1"]}])
    for number, (options, outcome) in enumerate([
            ({"spec": {"nodeSelector": {"pool": "b"}}}, "node_selector"),
            ({"spec": not_a}, "node_affinity"),
            ({"spec": named}, "n1"),
            ({"spec": {**not_a, "tolerations": [{"key": "k", "value": "v"}]}}, "n2"),
            ({"spec": {**not_a, "tolerations": [{"key": "k", "value": "w"}]}}, "taint"),
            ({"on": "n3"}, "cordoned"),
            ({"on": "n4"}, "pods"),
            ({"resources": {"cpu": 65}}, "cpu"),
            ({"resources": {"memory": "1Ti"}}, "memory"),
            ({"resources": {"example.com/fpga": "2"}}, "resource"),
            ({"resources": {"sharedgpu/slot": "1"}}, "no_agent")]):
        body = pod(f"p{number}", "0.1", **options)
        found = dry_run(cluster, body)
        if found["place"]:
            assert found["place"]["node"] == outcome == cluster.place(body).node
        else:
            assert outcome in [each["reason"] for miss in found["ruledOut"]
                               for each in miss["reasons"]]
            cluster.refuse(body)


def test_quotas_and_sharing_rules_are_named(cluster, tmp_path):
    cluster.add_nodes(node("n1", 1))
    cluster.place(pod("first", "0.3", exclusion="red"))
    assert "default/first" in ruled_out(dry_run(cluster, pod("p", "0.1")))["n1"]
    cluster.add_nodes(node("n2", 1))
    # The GPU that "first" closes to others counts whole.
    (tmp_path / "cells").write_text("scheduler: {quotas: {default: {gpu: 1.2}}}")
    found = dry_run(cluster, pod("p", "0.4"), "--config", tmp_path / "cells")
    assert ruled_out(found)["n2"] == (
        "asked for 0.4 of GPU share; the quota of default has 0.2 left for its GPUs")
    assert found["remedies"][0] == 'set sharedgpu/gpu_request to "0.2": it then fits on n2'


def test_a_gang_is_judged_whole(cluster):
    cluster.add_nodes(node("n1", 2), node("n2", 1))
    assert dry_run(cluster, gang("three", 3)[0])["place"]
    assert "no set of nodes has room" in dry_run(cluster, gang("four", 4)[0])["remedies"][0]
    assert "no one node has room" in dry_run(
        cluster, gang("tight", 3, group_level="node")[0])["remedies"][0]
    cluster.refuse(gang("pair", 2)[0])
    assert "it has 1 member waiting, and needs 2" in as_json(
        cluster, "explain", "pair-0")["remedies"][0]
    cluster.refuse(pod("orphan", "1", labels={"scheduling.x-k8s.io/pod-group": "absent"}))
    assert "create the PodGroup default/absent" in as_json(
        cluster, "explain", "orphan")["remedies"][0]


def test_a_preemptor_is_told_of_its_room(cluster):
    cluster.add_nodes(node("n1", 1))
    cluster.place(pod("low", "1", spec={"terminationGracePeriodSeconds": 60}))
    cluster.refuse(pod("high", "1", spec=rank(cluster, 100)))
    until("a claim", lambda: "sharedgpu/reserved" in str(cluster.pod("high")["metadata"]))
    found = as_json(cluster, "explain", "high")
    assert "room is being cleared for it on n1" in found["notes"][0]
    assert "wait for default/low to end on n1" in found["remedies"]


def test_a_bound_pod_gets_why_there_and_a_dry_run_foretold_it(cluster):
    cluster.add_nodes(node("pcie", 2), node("nvlink", 2, links=NVLINK))
    foretold = dry_run(cluster, pod("p", "2"))
    assert not cluster.placements()
    placed = cluster.place(pod("p", "2"))
    found = as_json(cluster, "explain", "default/p")
    for place in (foretold["place"], found["place"]):
        assert (place["node"], place["gpus"]) == placed.where == ("nvlink", [0, 1])
        assert "pair scores of 200" in " ".join(place["why"])
        assert "the runner-up is pcie, by link (10 against 200 here)" in place["why"][-1]
    cluster.set_phase("p", "Succeeded")
    assert "has finished; it was on nvlink, GPU 0,1" in command(cluster, "explain", "p").stdout


@pytest.mark.parametrize(("options", "words"), [
    ({"spec": {"schedulerName": "default-scheduler"}}, "set schedulerName: kubeshare-scheduler"),
    ({"spec": {"schedulingGates": [{"name": "example.com/hold"}]}}, "gate example.com/hold"),
    ({"gpu_limit": "0.05"}, "set the limit between the request and 1"),
])
def test_what_keeps_a_pod_from_being_tried(cluster, options, words):
    cluster.add_nodes(node("n1", 1))
    cluster.submit(pod("p", "0.1", **options))
    assert words in command(cluster, "explain", "p").stdout


@pytest.mark.parametrize(("resource", "words"), [
    ("sharedgpu/gpu_request", "from resources to the pod's labels"),
    ("nvidia.com/gpu", "ask with the label sharedgpu/gpu_request"),
])
def test_asking_by_a_resource_gets_the_label(cluster, resource, words):
    cluster.add_nodes(node("n1", 1))
    assert words in dry_run(cluster, pod("p", resources={resource: "1"}))["remedies"][0]


def test_many_nodes_are_folded_by_reason(cluster):
    cluster.add_nodes(*(node(f"n{number:02}", 1) for number in range(20)))
    body = json.dumps(pod("p", "2"))
    assert "(and 8 more for this reason" in command(cluster, "explain", "-f-", stdin=body).stdout
    assert command(cluster, "explain", "-f-", "--all", stdin=body).stdout.count("it has 1") == 20


WORKLOADS = """\ufeffkind: Service
spec: {ports: [{port: 80}]}
---
kind: CronJob
metadata: {name: nightly, namespace: team}
spec:
  jobTemplate:
    spec:
      template:
        metadata: {labels: &asks {sharedgpu/gpu_request: "2"}}
        spec: {containers: [{name: main}]}
---
kind: List
items:
- kind: Deployment
  metadata: {name: web}
  spec:
    template:
      metadata: {annotations: {<<: {sharedgpu/gpu_request: 500m}}}
      spec: {containers: [{name: main, resources: }]}
""".replace("\n", "\r\n")


def test_a_dry_run_finds_the_pods_in_workloads(cluster):
    cluster.add_nodes(node("n1", 1))
    lines = command(cluster, "explain", "-f-", "-ojson", stdin=WORKLOADS).stdout.splitlines()
    assert [(each["namespace"], each["name"], each["request"], bool(each["place"]))
            for each in map(json.loads, lines)] == [
        ("team", "nightly", "2 GPUs", False), ("default", "web", "0.5 of a GPU", True)]


@pytest.mark.parametrize(("text", "words"), [
    ("", "it has no pod"),
    ("a: [", "not valid YAML"),
    ('{"kind": "Pod"},', "a stray comma"),
    ("{metadata: {labels: {sharedgpu/gpu_request: 0.5}}, spec: {containers: []}}", "quote it"),
    ("{metadata: {labels: {sharedgpu/gpu_reqest: '1'}}, spec: {containers: []}}", "gpu_request"),
    ("{metadata: 3, spec: {containers: []}}", "wrong type"),
    ("spec: {containers: [{resources: {limits: {memory: 4GB}}}]}", "write a quantity"),
    ("{kind: Job, metadata: {labels: {sharedgpu/gpu_request: '1'}}, "
     "spec: {template: {spec: {containers: []}}}}", "on the Job itself"),
    ("{metadata: {labels: {sharedgpu/gpu_model: Tesla T4}}, spec: {containers: []}}", "dashes"),
    ("metadata:\n  labels: {}\n  labels: {}", 'line 3: "labels" is given twice'),
    ("&a [*a]", "past the limit"),
])
def test_a_bad_manifest_gets_the_cause(cluster, text, words):
    assert words in command(cluster, "explain", "-f-", stdin=text, status=1).stderr


def test_wrong_usage_and_a_missing_pod(cluster):
    command(cluster, "explain", status=2)
    command(cluster, "explain", "p", "-f-", status=2)
    assert 'no pod "a?b"' in command(cluster, "explain", "a?b", status=1).stderr
