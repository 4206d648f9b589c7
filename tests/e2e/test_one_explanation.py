"""`kubectl describe pod`, `explain`, `status` and the page give the same cause and remedies."""

import json

import pytest

from harness import loopback, programs
from harness.api import EVENTS, PODS
from harness.objects import GIB, node, pod
from harness.wait import until
from tests.e2e.commands import as_json, command
from tests.e2e.rules import (KEPT, Pods, budget, cordon, ensure, gang, job, mounting, namespace,
                             rank, stateful_set, stays)

RBAC = "/apis/rbac.authorization.k8s.io/v1/namespaces/default"


@pytest.fixture
def pods(cluster):
    return Pods(cluster)


@pytest.fixture(scope="module")
def tenant(control_plane, tmp_path_factory):
    """The kubeconfig of a ServiceAccount that may only read the pods and events of `default`."""
    account = "/api/v1/namespaces/default/serviceaccounts"
    named = {"metadata": {"name": "tenant"}}
    ensure(control_plane, account, named)
    ensure(control_plane, f"{RBAC}/roles", {**named, "rules": [
        {"apiGroups": [""], "resources": ["pods", "events"], "verbs": ["get", "list"]}]})
    ensure(control_plane, f"{RBAC}/rolebindings", {
        **named, "roleRef": {"kind": "Role", "name": "tenant"},
        "subjects": [{"kind": "ServiceAccount", "name": "tenant"}]})
    token = control_plane.api.create(f"{account}/tenant/token", {"spec": {}})["status"]["token"]
    return control_plane.apiserver.write_kubeconfig(
        tmp_path_factory.mktemp("tenant") / "kubeconfig", {"token": token})


class Askers:
    """Each of the ways to ask why a pod of `default` waits."""

    def __init__(self, cluster, tenant, address):
        self._cluster, self._tenant, self._address = cluster, tenant, address

    def page(self):
        url = f"http://{self._address}/api/v1/cluster"
        return loopback.session().get(url, timeout=30).json()["waiting"]

    def describe(self, name):
        return programs.run(programs.kubernetes("kubectl"), "describe", "pod", name, environment={
            "KUBECONFIG": str(self._tenant), "HOME": str(self._tenant.parent)})

    def agreed(self, name, reason):
        """What the tenant is told, once it is for that reason. All the others must say so too."""
        def ask():
            return as_json(self._cluster, "explain", name, kubeconfig=self._tenant)

        told = until(f"{name} to be told {reason}",
                     lambda: (found := ask())["reason"] == reason and found, detail=ask)
        # A gate is known without the event, which may come later.
        described = until("its event", lambda: "Why it waits" in (text := self.describe(name))
                          and text)
        assert all(text in described for text in (told["cause"], *told["remedies"]))
        full = as_json(self._cluster, "explain", name)
        assert (full["reason"], full["cause"]) == (reason, told["cause"])
        assert len(full["remedies"]) == len(told["remedies"]) > 0
        for waiting in (self.page(), as_json(self._cluster, "status")["waiting"]):
            assert [(each["cause"], each["remedies"]) for each in waiting
                    if each["name"] == name] == [(full["cause"], full["remedies"])]
        assert "fits" not in command(self._cluster, "explain", name).stdout.splitlines()[0]
        return told


@pytest.fixture
def askers(cluster, serve, tenant):
    address = f"{loopback.HOST}:{loopback.free_port()}"
    serve("--ui-listen", address, config="scheduler: {queue: {reserveAfter: 1s}}")
    return Askers(cluster, tenant, address)


def test_a_tenant_gets_the_numbers_and_no_strangers_name(cluster, pods, askers, tenant):
    cluster.add_nodes(node("n1", 1))
    with namespace(cluster, "rival") as rival:
        rival.place(pod("secret", "0.5"))
        pods.place(pod("mine", "0.2"))
        pods.refuse(pod("p", "0.9"))
        told = askers.agreed("p", "no_share")
        assert told["cause"].endswith(
            "n1: asked for a share of 0.9; the most that is free on one GPU is 0.3")
        assert told["remedies"] == [
            'set sharedgpu/gpu_request to "0.3": it then fits on n1',
            "wait for 1 pod of another namespace, default/mine to end on n1"]
        assert "rival/secret" in as_json(cluster, "explain", "p")["remedies"][1]
        everything = json.dumps(cluster.api.items(EVENTS)) + askers.describe("p")
        assert "secret" not in everything and "rival" not in everything

        def notices():
            return cluster.api.items(EVENTS, fieldSelector="reason=Waiting,involvedObject.uid="
                                     + pods.get("p")["metadata"]["uid"])

        stays(notices, notices(), 3)  # it is looked at again, and not written again
        pods.delete("mine")
        until("the new figure", lambda: "free on one GPU is 0.5" in notices()[0]["message"])
        assert len(notices()) == 1
        assert "forbidden" in command(cluster, "explain", "rival/secret", kubeconfig=tenant,
                                      status=1).stderr


def test_a_reservation_is_the_cause(cluster, pods, askers):
    cluster.add_nodes(node("n1", 2))
    pods.place(pod("holder", "1"))
    pods.refuse(pod("large", "2"))
    until("the reservation", lambda: "room_kept" in str(askers.page()))
    pods.refuse(pod("small", "0.5"), words=KEPT)
    assert askers.agreed("small", "reserved")["cause"] == (
        "the free room on n1 is kept for a job that is ahead in the queue, which needs 2 GPUs "
        "there")
    assert as_json(cluster, "explain", "small")["place"] is None
    assert "wholly free: 1" in askers.agreed("large", "no_share")["cause"]
    assert as_json(cluster, "status")["waiting"][1]["reasons"][0]["reason"] == "reserved"


def test_no_remedy_and_no_dry_run_counts_on_reserved_room(cluster, pods, askers):
    cluster.add_nodes(node("n1", 2, "big", 80 * GIB), node("n2", 1, "small", 24 * GIB))
    pods.place(pod("holder", "1", gpu_model="big"))
    pods.refuse(pod("large", "2"))
    until("the reservation to be told", lambda: "room_kept" in str(as_json(cluster, "status")))
    pods.refuse(pod("greedy", "0.5", gpu_mem="200Gi"))
    assert askers.agreed("greedy", "gpu_too_small")["remedies"] == [
        "set sharedgpu/gpu_mem to 24Gi: it then fits on n2"]
    tried = as_json(cluster, "explain", "-f-", stdin=json.dumps(pod("p", "0.5", gpu_model="big")))
    assert (tried["reason"], tried["place"]) == ("reserved", None)


def test_all_name_the_same_node_whatever_order_nodes_came_in(cluster, pods, askers):
    for name in ("z", "a"):
        cluster.add_nodes(node(name, 1, "NVIDIA A10"))
    cluster.add_nodes(node("t", 1, "Tesla T4"), node("h", 1, "NVIDIA A100"))
    pods.place(pod("holder", "1", gpu_model="Tesla-T4"))
    pods.refuse(pod("p", "1", gpu_model="T4"))
    assert askers.agreed("p", "no_such_model")["remedies"] == [
        "set sharedgpu/gpu_model to the model's whole name, Tesla-T4, and wait for room on one",
        "remove sharedgpu/gpu_model: it then fits on a"]
    for name in "xy":
        pods.place(pod(name, "1", gpu_model="NVIDIA-A10"))
    pods.refuse(pod("q", "1", gpu_model="NVIDIA-A10"))
    assert "A100" not in str(askers.agreed("q", "no_share")["remedies"])


def test_a_gang_is_told_all_the_pods_that_it_waits_for(cluster, pods, askers):
    cluster.add_nodes(node("n1", 2))
    pods.place(pod("a", "1"), pod("b", "1"))
    pods.refuse(*gang("pair", 2))
    told = askers.agreed("pair-0", "no_share")
    assert told["cause"].startswith("its gang needs room for 2 members at once")
    assert told["remedies"] == [
        "wait for default/a, default/b to end, which makes room for the whole gang"]
    pods.delete("b")
    assert "wait for default/a to end" in askers.agreed("pair-0", "gang_no_room")["remedies"][-1]


def test_without_the_cell_file_the_commands_believe_the_server(cluster, pods, serve):
    cluster.add_nodes(node("n1", 1))
    serve(config="scheduler: {quotas: {default: {gpu: 0.5}}}")
    pods.refuse(pod("p", "0.7"))
    assert pods.wait_event("p", "Waiting").endswith(
        "(2) raise scheduler.quotas.default in the cell file.")
    assert "the quota of default has 0.5 left" in command(cluster, "explain", "p").stdout
    assert "room kept" not in command(cluster, "status").stdout


def test_a_gang_beyond_its_quota_is_not_told_to_wait(cluster, pods, serve):
    cluster.add_nodes(node("n1", 8))
    serve(config="scheduler: {quotas: {default: {gpu: 2}}}")
    pods.refuse(*gang("trio", 3))
    said = pods.wait_event("trio-2", "Waiting")
    assert "the 3 members of its gang together asked for 3 of GPU share" in said
    assert "(1) raise scheduler.quotas.default in the cell file." in said


def test_a_disruption_budget_is_the_cause_until_it_allows_the_eviction(cluster, pods, askers):
    cluster.add_nodes(node("n1", 1))
    pods.place(pod("guarded", "1", labels={"app": "guarded"}))
    with budget(cluster, ["guarded"], allowed=0) as allow:
        pods.refuse(pod("urgent", "1", spec=rank(cluster, 100)))
        assert "budget protects default/guarded" in askers.agreed(
            "urgent", "disruption_budget")["cause"]
        allow(1)
        pods.wait_bound("urgent")
    uid = pods.get("urgent")["metadata"]["uid"]
    assert f"for pod {uid} (urgent)," in pods.wait_event("guarded", "Preempted")


def test_a_gang_is_told_which_member_holds_it_up(cluster, pods, askers):
    cluster.add_nodes(node("n1", 4))
    picky, claiming = gang("picky", 2), gang("claiming", 2)
    picky[1]["spec"]["nodeSelector"] = {"pool": "typo"}
    claiming[1]["spec"] |= mounting("missing")
    pods.refuse(*picky, *claiming)
    told = askers.agreed("picky-0", "node_selector")
    assert "cannot start without picky-1" in told["cause"] and "pool=typo" in told["cause"]
    assert told["remedies"] == ["for picky-1: remove pool from the pod's nodeSelector (for n1)"]
    assert "member claiming-1" in askers.agreed("claiming-0", "other_filters")["cause"]


def test_pods_outside_the_queue_are_listed_alike(cluster, pods, askers):
    def gated(name, gate):
        return pod(name, "0.1", spec={"schedulingGates": [{"name": gate}]})

    def listed(waiting):
        return [(each["name"], each["reasons"][0]["reason"]) for each in waiting]

    cluster.add_nodes(node("n1", 1))
    pods.submit(gated("kueued", "kueue.x-k8s.io/admission"), gated("held", "example.com/hold"),
                pod("astray", "0.1", spec={"schedulerName": "default-scheduler"}))
    for name in "zma":  # not in the order of their names, in which the API server lists them
        pods.refuse(pod(name, "2"))
    assert "Kueue has not admitted it" in askers.agreed("kueued", "other_gate")["cause"]
    assert "schedulerName" in askers.agreed("astray", "other_scheduler")["remedies"][0]
    assert "example.com/hold" in pods.wait_event("held", "Waiting")
    for name in "zma":
        pods.wait_event(name, "Waiting")
    on_page = listed(askers.page())
    assert on_page == listed(as_json(cluster, "status")["waiting"])
    assert [name for name, _ in on_page[:3]] == list("zma") and len(on_page) == 6

    cluster.api.patch(f"{PODS}/held", {"spec": {"schedulingGates": None}})
    pods.delete("astray")
    pods.placed("held")
    until("both to leave the list", lambda: len(askers.page()) == 4)


def test_a_bound_pods_troubles_are_said(cluster, pods, tenant):
    cluster.add_nodes(node("n1", 2))
    [index] = pods.place(*gang("pair", 2))[0].gpus
    until("the gang to be marked",
          lambda: pods.note("pair-0", "sharedgpu/group_state") == "started")
    assert as_json(cluster, "explain", "pair-0")["troubles"] == []
    pods.delete("pair-1")
    cordon(cluster, "n1")
    failed = node("n1", 2, unhealthy=[index])["metadata"]["annotations"]
    cluster.annotate_node("n1", failed)
    pods.wait_event("pair-0", "GPUFailed")

    text = command(cluster, "explain", "pair-0").stdout
    for words in (f"its GPU {index} on n1 has failed", "its node n1 is cordoned",
                  "below its minimum, with 1 of 2 members", "delete the pod"):
        assert words in text
    text = command(cluster, "explain", "pair-0", kubeconfig=tenant).stdout
    for words in (f"is on n1, GPU {index}", "has failed", "with 1 of 2 members"):
        assert words in text


@pytest.fixture
def owners(cluster):
    """Real controllers, those of Deployments too. Yields a way to create a workload."""
    controllers, created = cluster.controllers, []
    usual = controllers.selection
    controllers.selection = [*usual, "deployment-controller", "replicaset-controller"]
    controllers.start()

    def create(body):
        body["spec"]["template"]["spec"]["schedulerName"] = "kubeshare-scheduler"
        path = f"/apis/{body['apiVersion']}/namespaces/default/{body['kind'].lower()}s"
        created.append(f"{path}/{cluster.api.create(path, body)['metadata']['name']}")

    yield create
    for path in created:
        cluster.api.call("DELETE", path, {"propagationPolicy": "Background"})
    until("their pods to go", lambda: not cluster.api.items(PODS))
    controllers.kill()
    controllers.selection = usual


def test_a_workload_is_named_as_for_kubectl(cluster, owners, tenant):
    def deployment(name):
        body = stateful_set(pod(name, "0.1"), 1) | {"kind": "Deployment"}
        del body["spec"]["podManagementPolicy"]
        return body

    def explained(*names, **options):
        lines = command(cluster, "explain", *names, "-ojson", **options).stdout.splitlines()
        return [(each["name"].rsplit("-", 1)[0], each["state"]) for each in map(json.loads, lines)]

    cluster.add_nodes(node("n1", 2))
    for body in (job(pod("train", "0.6"), 5), stateful_set(pod("db", "0.1"), 1),
                 deployment("web"), deployment("web-2"), job(pod("paused", "1"), suspend=True)):
        owners(body)
    until("five pods to be bound, and three to wait",
          lambda: (len(cluster.placements()), len(cluster.api.items(PODS))) == (5, 8))

    members = [("train", "waiting")] * 3 + [("train", "bound")] * 2
    assert explained("job/train") == explained("jobs.batch", "train", kubeconfig=tenant) == members
    assert explained("sts/db") == explained("StatefulSet/db") == [("db", "bound")]
    [(replica_set, _)] = explained("deploy/web", kubeconfig=tenant)
    assert replica_set.rsplit("-", 1)[0] == "web"
    text = command(cluster, "explain", "job/train").stdout
    assert text.count(" is waiting") == 1 and "also waiting, with the same request" in text
    assert "has no pods" in command(cluster, "explain", "job/paused", status=1).stderr
    assert 'to a Job "typo"' in command(cluster, "explain", "job/typo", status=1).stderr
    assert explained(f"rs/{replica_set}", kubeconfig=tenant) == [(replica_set, "bound")]
    assert "job/NAME" in command(cluster, "explain", "cronjob/x", kubeconfig=tenant,
                                 status=1).stderr
    refused = deployment("refused")
    refused["spec"]["template"]["spec"]["priorityClassName"] = "missing"
    owners(refused)
    until("the controller's words", lambda: "no PriorityClass with name missing" in command(
        cluster, "explain", "deploy/refused", kubeconfig=tenant, status=1).stderr)
    with namespace(cluster, "jobs") as namesake:
        namesake.place(pod("lone", "0.1"))
        assert explained("jobs/lone") == [("lone", "bound")]


def test_a_template_that_says_its_kind_takes_the_workloads_name(cluster):
    cluster.add_nodes(node("n1", 1))
    body = job(pod("train", "1"))
    body["metadata"]["namespace"] = "lab"
    body["spec"]["template"] |= {"apiVersion": "v1", "kind": "Pod"}
    for manifest in (body, {"kind": "List", "items": [body]}):
        found = as_json(cluster, "explain", "-f-", stdin=json.dumps(manifest))
        assert (found["namespace"], found["name"]) == ("lab", "train")
