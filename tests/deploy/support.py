"""Nodes with stand-in GPUs, for the chart's agent to find."""

import os
import stat

from harness import objects
from harness.api import NODES
from harness.wait import until
from tests.e2e.rules import ensure
from tests.node.gpu_node import MAJOR, nvml_folder
from tests.node.machines import AmdMachine, NvidiaMachine

RBAC = "/apis/rbac.authorization.k8s.io/v1"
# Sooner than the defaults of 5 s.
BRISK = {"extraArgs": ["--discover-interval=200ms", "--sample-interval=200ms"]}


def add_gpu_node(release, name, gpus=2, *, amd=False, nvml="usr/lib/x86_64-linux-gnu", dev="dev",
                 **fields):
    """Returns its machine, once the installed agent has described it and cellshare has read that.

    `nvml` and `dev` are where the driver is on the host, and `fields` go to `objects.node`.
    """
    machines = []

    def equip(host):
        if amd:
            machine = AmdMachine(host.root / "sys", gpus)
        else:
            machine = NvidiaMachine(host.root / "machine.json", name, gpus)
            host.environment = machine.environment
            (host.root / nvml).mkdir(parents=True)
            (host.root / nvml / "libnvidia-ml.so.1").symlink_to(nvml_folder() / "libnvidia-ml.so.1")
        for minor, file in enumerate(machine.device_files()):
            (host.root / dev / file).parent.mkdir(parents=True, exist_ok=True)
            os.mknod(host.root / dev / file, stat.S_IFCHR, os.makedev(MAJOR, minor))
        machines.append(machine)

    release.add_node(objects.node(name, **fields), equip)
    until(f"cellshare to know {name}'s GPUs",
          lambda: release.pod.metrics().values("cellshare_gpu_booked_share", node=name),
          detail=lambda: (release.agent(name).log_tail(),
                          release.cluster.api.get(f"{NODES}/{name}")["metadata"]))
    return machines[0]


def gpu_pod(name, request="0.3", **keys):
    """As a user writes it, with no scheduler name."""
    body = objects.pod(name, request, **keys)
    del body["spec"]["schedulerName"]
    return body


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


def one(rendered, kind, name):
    [found] = [each for each in rendered
               if (each["kind"], each["metadata"]["name"]) == (kind, name)]
    return found


def container(owner, name):
    [found] = [each for each in owner["spec"]["template"]["spec"]["containers"]
               if each["name"] == name]
    return found
