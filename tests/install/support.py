"""Pods that print what they were given, and changes to the cluster that several tests make."""

from harness import objects
from harness.api import NODES
from harness.full_cluster import NODE
from harness.release import PATIENCE, status_of
from harness.wait import until
from tests.e2e.commands import as_json
from tests.e2e.rules import ensure
from tests.node.gpu_node import SLOT, container

RBAC = "/apis/rbac.authorization.k8s.io/v1"
NVIDIA_FILES = ["nvidia-uvm", "nvidia0", "nvidiactl"]
# Sooner than the defaults of 5 s.
BRISK = {"extraArgs": ["--discover-interval=200ms", "--sample-interval=200ms"]}


def gpu_pod(name, request="0.3", spec=None, **keys):
    """As a user writes it, with no scheduler name."""
    body = objects.pod(name, request, spec={"containers": [container()], **(spec or {})}, **keys)
    del body["spec"]["schedulerName"]
    return body


def slots(cluster):
    return int(cluster.node.kubelet.node()["status"]["allocatable"].get(SLOT, 0))


def wait_gpus(release):
    """Until the agent has described the node and offers slots, and cellshare has read that."""
    until("cellshare to know the node's GPUs",
          lambda: slots(release.cluster) and release.metrics().values(
              "cellshare_gpu_booked_share", node=NODE),
          PATIENCE, lambda: release.cluster.node.kubelet.node()["metadata"])


def change_node(cluster, labels=None, taints=()):
    cluster.api.patch(f"{NODES}/{NODE}",
                      {"metadata": {"labels": labels or {}}, "spec": {"taints": list(taints)}})


def running(cluster, name):
    """Waits for a `gpu_pod` to run, and returns its container's status."""
    def probe():
        status = status_of(cluster.pod(name), "main")
        return status if "running" in status.get("state", {}) else None

    return until(f"{name} to run", probe, PATIENCE, lambda: cluster.pod(name)["status"])


def printed(cluster, name, kind):
    """Waits for a `gpu_pod` to list each `device` or `env` that it has, by name."""
    def report():
        lines = cluster.node.kubelet.output(cluster.pod(name), "main")
        return lines if "done" in lines else None

    lines = until(f"{name} to report", report, PATIENCE, lambda: cluster.pod(name)["status"])
    return dict(line.split(" ", 2)[1:] for line in lines if line.startswith(f"{kind} "))


def devices(cluster, name):
    """The GPU device files that a pod has. It must be allowed to open each."""
    found = printed(cluster, name, "device")
    assert "denied" not in found.values(), found
    return sorted(found)


def doctor_on(cluster, link, *flags):
    """Its findings for one link, each as its status and detail."""
    checks = as_json(cluster, "doctor", *flags, status=None)["checks"]
    return [f"{each['status']} {each['detail']}" for each in checks if each["link"] == link]


def drop_permission(release, role, resource):
    """Takes the rule for a resource out of one of the chart's ClusterRoles."""
    api, path = release.cluster.api, f"{RBAC}/clusterroles/{role}"
    rules = api.get(path)["rules"]
    [rule] = [each for each in rules if resource in each["resources"]]
    api.patch(path, {"rules": [each for each in rules if each is not rule]})
    name, _, part = resource.partition("/")
    question = {"spec": {"user": f"system:serviceaccount:{release.namespace}:{role}",
                         "resourceAttributes": {"group": rule["apiGroups"][0], "resource": name,
                                                "subresource": part, "verb": rule["verbs"][-1]}}}
    until(f"{role} to lose {resource}", lambda: not api.create(
        "/apis/authorization.k8s.io/v1/subjectaccessreviews", question)["status"]["allowed"])


def define_kind(cluster, group, version, kind):
    """A stand-in for another project's CustomResourceDefinition, which accepts any fields."""
    plural = f"{kind.lower()}s"
    schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    ensure(cluster, "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", {
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural},
                 "versions": [{"name": version, "served": True, "storage": True,
                               "schema": {"openAPIV3Schema": schema}}]}})
    url = f"{cluster.api.url}/apis/{group}/{version}"
    until(f"{kind} to be served", lambda: f'"{plural}"' in cluster.api.session.get(url).text)
