"""Puts the cluster back as it was before a test, without the grace that a real removal takes."""

import contextlib
import os
import shutil
import signal

from harness.api import EVENTS, NODES, PODS, ApiError
from harness.full_cluster import NODE
from harness.release import LEASE, PATIENCE
from harness.wait import until
from tests.install.support import slots

VENDORS = dict.fromkeys(["nvidia.com/gpu", "amd.com/gpu"])


def reset(release, labels):
    """`labels` are those that the node keeps."""
    cluster, api = release.cluster, release.cluster.api
    release.helm("uninstall", "cellshare", "--ignore-not-found")
    for collection in ("/apis/apps/v1/namespaces/default/deployments",
                       "/apis/node.k8s.io/v1/runtimeclasses"):
        api.delete(collection)

    def ended():
        for collection in (f"{release.space}/pods", PODS):
            api.delete(collection)
        pids = cluster.node.runtime.cgroups.host_pids()
        for pid in pids:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        return not (pids or api.items(f"{release.apps}/replicasets"))

    until("every container to end", ended, PATIENCE)
    release.wait_gone()
    until("kubelet to withdraw the slots", lambda: not slots(cluster))
    shutil.rmtree(cluster.node.path("/var/lib/cellshare"), ignore_errors=True)
    for spec in cluster.node.runtime.cdi_dir.iterdir():
        spec.unlink()
    for path in (LEASE, EVENTS, f"{release.space}/events"):
        with contextlib.suppress(ApiError):  # there may be no Lease
            api.delete(path)

    for name in {each["metadata"]["name"] for each in api.items(NODES)} - {NODE}:
        api.delete(f"{NODES}/{name}")
    metadata = cluster.node.kubelet.node()["metadata"]
    api.patch(f"{NODES}/{NODE}", {"spec": {"taints": None}, "metadata": {
        "labels": dict.fromkeys(metadata["labels"].keys() - labels.keys()),
        "annotations": {key: None for key in metadata["annotations"]
                        if key.startswith("sharedgpu/")}}})
    api.patch(f"{NODES}/{NODE}/status", {"status": {"capacity": VENDORS, "allocatable": VENDORS}})
