"""The webhooks and the policy, as the real API server applies them."""

import copy
import socket
import ssl

import pytest

from harness.admission import GROUP, disable_admission, dry_run, enable_admission
from harness.api import PODS, ApiError
from harness.objects import GIB, gpu_uuid, node, pod
from harness.wait import until


@pytest.fixture(scope="module")
def registered(control_plane):
    control_plane.cellshare.flags = []
    address = enable_admission(control_plane, hide=True)
    yield address, control_plane.cellshare.flags
    disable_admission(control_plane)


@pytest.fixture(autouse=True)
def admit(registered, serve):
    serve(*registered[1])
    return lambda *flags: serve(*registered[1], *flags)


def plain(name, request=None, containers=("main",), init=(), **keys):
    """As a user writes it, with no scheduler name."""
    body = pod(name, request, **keys)
    del body["spec"]["schedulerName"]
    body["spec"]["containers"] = [{"name": each, "image": "none"} for each in containers]
    body["spec"]["initContainers"] = [{"image": "none", **each} for each in init]
    return body


def environment(container, annotations):
    """As kubelet would resolve it."""
    def value(variable):
        if "value" in variable:
            return variable["value"]
        return annotations.get(variable["valueFrom"]["fieldRef"]["fieldPath"].split("'")[1])

    return {variable["name"]: value(variable) for variable in container.get("env", [])}


def having(admitted, test):
    spec = admitted["spec"]
    return [each["name"] for each in spec.get("initContainers", []) + spec["containers"]
            if test(each)]


def has_slot(container):
    return "sharedgpu/slot" in container["resources"].get("limits", {})


def sees_none(container):
    return environment(container, {}).get("NVIDIA_VISIBLE_DEVICES") == "void"


def bound_pod(cluster):
    cluster.add_nodes(node("a", 1, memory=10 * GIB, resources={"sharedgpu/slot": "10"}))
    body = plain("p", "0.3")
    body["spec"]["containers"][0]["env"] = [{"name": "NVIDIA_VISIBLE_DEVICES", "value": "all"},
                                            {"name": "OWN", "value": "kept"}]
    return cluster.place(body)


def test_one_label_is_enough(cluster):
    placed = bound_pod(cluster)
    assert environment(placed.pod["spec"]["containers"][0], placed.annotations) == {
        "NVIDIA_VISIBLE_DEVICES": gpu_uuid("a", 0), "CELLSHARE_GPUS": gpu_uuid("a", 0),
        "CELLSHARE_GPU_SHARE": "0.3", "CELLSHARE_GPU_LIMIT": "1",
        "CELLSHARE_GPU_MEMORY": str(3 * GIB), "OWN": "kept"}
    assert having(placed.pod, has_slot) == ["main"]
    assert placed.annotations["cluster-autoscaler.kubernetes.io/safe-to-evict"] == "false"


def test_a_copy_of_a_bound_pod_loses_its_results_and_changes_no_further(cluster, admit):
    admit("--toleration", "nvidia.com/gpu:NoSchedule")
    placed = bound_pod(cluster)
    spec = copy.deepcopy(placed.pod["spec"])
    del spec["nodeName"]
    again = dry_run(cluster, {"spec": spec, "metadata": {
        "name": "copy", "labels": placed.pod["metadata"]["labels"],
        "annotations": placed.annotations}})
    assert again["spec"] == spec
    assert not [key for key in again["metadata"]["annotations"] if key.startswith("sharedgpu/")]


@pytest.mark.parametrize("named, slots, blind", [
    (None, ["setup", "sidecar", "main", "other"], []),
    ("other, sidecar", ["sidecar", "other"], ["setup", "main"]),
    ("setup", ["setup", "main"], ["sidecar", "main", "other"]),
])
def test_which_containers_get_the_gpu(cluster, named, slots, blind):
    admitted = dry_run(cluster, plain(
        "p", containers=("main", "other"),
        init=({"name": "setup"}, {"name": "sidecar", "restartPolicy": "Always"}),
        annotations={"sharedgpu/gpu_request": "1",
                     **({"sharedgpu/containers": named} if named else {})}))
    assert (having(admitted, has_slot), having(admitted, sees_none)) == (slots, blind)


@pytest.mark.parametrize("body, words", [
    (plain("p", "1.5"), "write 1 or 2"),
    (plain("p", gpu_memory="4Gi"), "not a known key"),
    (plain("p", "1", labels={"sharedgpu/containers": "other"},
           annotations={"sharedgpu/containers": "main"}), "remove one"),
    (plain("p", "1", annotations={"sharedgpu/containers": "mian"}), "containers: main"),
    (pod("p", "1", spec={"nodeName": "a"}), "use nodeSelector"),
])
def test_an_invalid_pod_is_refused_with_the_fix(cluster, body, words):
    assert words in dry_run(cluster, body)


def test_an_init_container_after_the_last_named_sidecar_has_its_slot_inherited(cluster):
    admitted = dry_run(cluster, plain(
        "p", "1", init=({"name": "sidecar", "restartPolicy": "Always"}, {"name": "setup"}),
        annotations={"sharedgpu/containers": "sidecar,setup"}))
    assert having(admitted, has_slot) == ["sidecar", "setup", "main"]


def test_settings_add_tolerations_and_a_runtime_class_and_drop_the_slot(cluster, admit):
    classes = "/apis/node.k8s.io/v1/runtimeclasses"
    cluster.api.create(classes, {"metadata": {"name": "nvidia"}, "handler": "nvidia"})
    admit("--toleration", "pool=gpu:NoSchedule", "--runtime-class", "nvidia", "--no-slot")
    admitted = dry_run(cluster, plain("p", "1"))
    cluster.api.delete(classes)
    assert admitted["spec"]["runtimeClassName"] == "nvidia"
    assert {"key": "pool", "operator": "Equal", "value": "gpu",
            "effect": "NoSchedule"} in admitted["spec"]["tolerations"]
    assert having(admitted, has_slot) == []


def test_pods_that_ask_for_no_gpu_see_none(cluster):
    assert having(dry_run(cluster, plain("p")), sees_none) == ["main"]
    assert having(dry_run(cluster, pod("p", resources={"nvidia.com/gpu": "1"})), sees_none) == []


def test_the_vendors_form_is_told_that_it_cannot_choose_its_gpus(cluster):
    def admitted(*variables):
        body = plain("p")
        body["spec"]["containers"][0] |= {
            "resources": {"limits": {"nvidia.com/gpu": "1"}},
            "env": [{"name": name, "value": "all"} for name in variables]}
        reply = cluster.api.session.post(f"{cluster.api.url}{PODS}?dryRun=All", json=body)
        return (environment(reply.json()["spec"]["containers"][0], {}),
                reply.headers.get("Warning"))

    assert admitted("OTHER") == ({"OTHER": "all"}, None)
    left, warning = admitted("OTHER", "NVIDIA_VISIBLE_DEVICES")
    assert left == {"OTHER": "all"}
    assert "NVIDIA_VISIBLE_DEVICES is removed from the container main" in warning


def test_an_outage_blocks_gpu_pods_alone(cluster, cellshare):
    cellshare.kill()
    assert dry_run(cluster, plain("p"))["spec"]["schedulerName"] == "default-scheduler"
    assert "failed calling webhook" in dry_run(cluster, plain("p", "0.5"))


@pytest.mark.parametrize("path", ["", "/status"])
def test_a_bound_pods_allocation_and_request_cannot_be_edited(cluster, path):
    bound_pod(cluster)
    for section, key, value in [("annotations", "gpu_uuid", "all"),
                                ("annotations", "allocation", None),
                                ("annotations", "gpu_mem", "1"), ("labels", "gpu_request", "0.1"),
                                ("labels", "gpu_request", None)]:
        with pytest.raises(ApiError, match="cellshare-pods"):
            cluster.api.patch(f"{PODS}/p{path}",
                              {"metadata": {section: {f"sharedgpu/{key}": value}}})
    changed = cluster.api.patch(f"{PODS}/p{path}", {"metadata": {"annotations": {"note": "fine"}}})
    assert changed["metadata"]["annotations"]["note"] == "fine"


@pytest.mark.parametrize("path", [f"{PODS}/p/binding", "/api/v1/namespaces/default/bindings"])
def test_another_scheduler_can_bind_but_not_hand_out_gpus(cluster, path):
    cluster.submit(plain("p"))

    def bind_as_scheduler(annotations):
        return cluster.api.session.post(
            cluster.api.url + path, headers={"Impersonate-User": "system:kube-scheduler"},
            json={"metadata": {"name": "p", "annotations": annotations}, "target": {"name": "a"}})

    assert "only cellshare" in bind_as_scheduler({"sharedgpu/gpu_uuid": "all"}).text
    assert bind_as_scheduler({}).status_code == 201


def test_a_new_certificate_is_served_without_a_restart(cluster, cellshare, registered):
    def served():
        context = ssl.create_default_context(cafile=cluster.authority.certificate)
        host, port = registered[0].split(":")
        with context.wrap_socket(socket.create_connection((host, port)),
                                 server_hostname=host) as connection:
            return connection.getpeercert()["serialNumber"]

    first = served()
    pair = cluster.authority.server("admission")
    until("the new certificate", lambda: served() != first)
    second, good_key = served(), pair.key.read_text()
    pair.key.write_text("half a key")
    until("the bad key to be noticed",
          lambda: served() == second and "keeping the last" in cellshare.log())
    pair.key.write_text(good_key)


def test_a_stray_result_costs_a_pod_none_of_its_request(cluster):
    asked = {"sharedgpu/gpu_request": "0.5", "sharedgpu/gpu_mem": "12Gi"}
    notes = dry_run(cluster, plain("p", annotations={**asked, "sharedgpu/gpu_uuid": "GPU-1"})
                    )["metadata"]["annotations"]
    assert asked.items() <= notes.items() and "sharedgpu/gpu_uuid" not in notes


@pytest.fixture
def policy_alone(cluster):
    """Without the webhook, which would strip or refuse some pods before the policy saw them."""
    def webhook_acts():
        return dry_run(cluster, plain("probe", "1"))["spec"]["schedulerName"] != "default-scheduler"

    path = f"{GROUP}/mutatingwebhookconfigurations/cellshare"
    webhooks = cluster.api.get(path)["webhooks"]
    cluster.api.patch(path, {"webhooks": []})
    until("the webhook to be left out", lambda: not webhook_acts())
    yield
    cluster.api.patch(path, {"webhooks": webhooks})
    until("the webhook to be back", webhook_acts)


def ours(keys):
    return {f"sharedgpu/{key}": value for key, value in keys.items()}


def refusal(cluster, path, **sections):
    """Why a change to the pod's sharedgpu keys would be refused; empty if it would not."""
    change = {"metadata": {section: ours(keys) for section, keys in sections.items()}}
    try:
        cluster.api.call("PATCH", f"{PODS}/{path}", change, dryRun="All")
    except ApiError as error:
        return str(error)
    return ""


def test_a_containers_results_come_from_the_binding_alone(cluster, policy_alone):
    results = {f"{key}.main": "1"
               for key in ("gpu_uuid", "booked_share", "booked_limit", "booked_memory")}
    cluster.submit(plain("p"))
    for key in results:
        assert "only cellshare" in dry_run(cluster, plain("q", annotations=ours({key: "1"})))
        for path in ("p", "p/status"):
            assert "only cellshare" in refusal(cluster, path, annotations={key: "1"})
    cluster.api.create(f"{PODS}/p/binding", {
        "metadata": {"name": "p", "annotations": ours(results)}, "target": {"name": "a"}})
    for key in results:
        for value in ("2", None):
            assert "only cellshare" in refusal(cluster, "p", annotations={key: value})


def test_no_request_key_goes_with_a_node_name(cluster, policy_alone):
    def created(section, key):
        return dry_run(cluster, pod("p", spec={"nodeName": "a"}, **{section: ours({key: "1"})}))

    for section in ("labels", "annotations"):
        for key in ("gpu_request", "gpu_limit", "gpu_mem", "gpu_count"):
            assert "use nodeSelector" in created(section, key)
            assert "use nodeSelector" in created(section, f"{key}.main")
        assert created(section, "priority")["spec"]["nodeName"] == "a"


@pytest.mark.parametrize("section", ["labels", "annotations"])
@pytest.mark.parametrize("before, refused, allowed", [
    ({},
     [{"gpu_request": "0.5"}, {"gpu_limit": "1"}, {"gpu_mem": "1Gi"}, {"gpu_count": "2"},
      {"gpu_request.main": "0.5"}],
     [{"priority": "1"}]),
    ({"gpu_request": "0.5"},
     [{"gpu_request": None}, {"gpu_request": None, "gpu_request.main": "0.5"},
      {"containers": "main"}, {"gpu_limit": "0"}, {"gpu_limit": "0.00"}, {"gpu_limit": "0m"}],
     [{"gpu_request": "0"}, {"gpu_request": "2"}, {"gpu_count": "2"}, {"gpu_limit": "0.05"},
      {"gpu_limit": "half"}, {"gpu_request": None, "gpu_mem": "1Gi"}]),
    ({"gpu_request": "0", "gpu_limit": "0"},
     [{"gpu_limit": "1"}, {"gpu_limit": None}],
     [{"gpu_limit": "0.0"}]),
    ({"gpu_request": "1", "containers": "main"},
     [{"containers": "other"}, {"containers": None}],
     [{"gpu_request": "0.5"}]),
    ({"gpu_request.main": "0.5", "gpu_limit.idle": "0"},
     [{"gpu_mem.other": "1Gi"}, {"gpu_request.main": None}, {"gpu_request": "1"},
      {"gpu_limit.main": "0"}, {"gpu_limit.idle": "1"},
      {"gpu_limit.main": "0", "gpu_limit.idle": "1"}],
     [{"gpu_request.main": "0.2"}, {"gpu_count.main": "2"},
      {"gpu_request.main": None, "gpu_mem.main": "1Gi"}]),
], ids=["no GPU", "a share", "a limit of zero", "chosen containers", "by container"])
def test_a_pending_pods_amounts_can_change_but_not_who_gets_a_gpu(
        cluster, policy_alone, section, before, refused, allowed):
    cluster.submit(plain("p", containers=("main", "other", "idle"), **{section: ours(before)}))
    for path in ("p", "p/status"):
        for change in refused:
            assert "create it again" in refusal(cluster, path, **{section: change}), change
        for change in allowed:
            assert refusal(cluster, path, **{section: change}) == "", change


def test_a_pending_pods_request_can_move_from_labels_to_annotations(cluster):
    asked = {"gpu_request": "0.5", "containers": "main"}
    cluster.submit(plain("p", labels=ours(asked)))
    assert refusal(cluster, "p", labels=dict.fromkeys(asked), annotations=asked) == ""
    assert "create it again" in refusal(cluster, "p", annotations={"gpu_limit": " +0e3\n"})
