"""A Job's pod as a real cluster stores it, with the bulk that cellshare has to read past."""

from harness.api import Object
from harness.objects import SCHEDULER_NAME

CREATED = "2025-01-01T00:00:00Z"
IMAGE = "registry.example.com/ml/trainer:2.4.1"
CONDITIONS = ("Initialized", "Ready", "ContainersReady", "PodScheduled")


def _written_by(manager: str, **sections: tuple[str, ...]) -> Object:
    return {"manager": manager, "operation": "Update", "apiVersion": "v1", "time": CREATED,
            "fieldsType": "FieldsV1",
            "fieldsV1": {f"f:{section}": {f"f:{name}": {} for name in names}
                         for section, names in sections.items()}}


MANAGED_FIELDS = [
    _written_by("kube-controller-manager", metadata=("labels", "ownerReferences"),
                spec=("containers", "dnsPolicy", "restartPolicy", "schedulerName", "volumes")),
    _written_by("kubelet", status=("conditions", "containerStatuses", "phase", "startTime")),
]


def pending(name: str, uid: str, labels: dict[str, str], resources: dict[str, str]) -> Object:
    job = name.rpartition("-")[0]
    gpus = {"fieldRef": {"fieldPath": "metadata.annotations['sharedgpu/gpu_uuid']"}}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "name": name, "namespace": "default", "uid": uid, "creationTimestamp": CREATED,
            "labels": {"app": "trainer", "batch.kubernetes.io/job-name": job, **labels},
            "ownerReferences": [{"apiVersion": "batch/v1", "kind": "Job", "name": job,
                                 "uid": uid[::-1], "controller": True}],
            "managedFields": MANAGED_FIELDS,
        },
        "spec": {
            "schedulerName": SCHEDULER_NAME, "restartPolicy": "Never", "priority": 0,
            "serviceAccountName": "default",
            "containers": [{
                "name": "main", "image": IMAGE, "command": ["python", "train.py", f"--run={job}"],
                "env": [{"name": "NVIDIA_VISIBLE_DEVICES", "valueFrom": gpus},
                        {"name": "OUTPUT", "value": f"/data/{job}"}],
                "resources": {"requests": resources, "limits": {"memory": resources["memory"]}},
                "volumeMounts": [{"name": "data", "mountPath": "/data"}],
            }],
            "volumes": [{"name": "data", "emptyDir": {}}],
            "tolerations": [{"key": f"node.kubernetes.io/{trouble}", "operator": "Exists",
                             "effect": "NoExecute", "tolerationSeconds": 300}
                            for trouble in ("not-ready", "unreachable")],
        },
        "status": {"phase": "Pending", "qosClass": "Burstable"},
    }


def run_on(pod: Object, node: str, annotations: dict[str, str]) -> None:
    """As a Binding and then the node's kubelet would leave it."""
    pod["metadata"]["annotations"] = annotations
    pod["spec"]["nodeName"] = node
    pod["status"].update(
        phase="Running", startTime=CREATED,
        conditions=[{"type": kind, "status": "True", "lastTransitionTime": CREATED}
                    for kind in CONDITIONS],
        containerStatuses=[{
            "name": "main", "ready": True, "started": True, "restartCount": 0, "image": IMAGE,
            "imageID": IMAGE, "state": {"running": {"startedAt": CREATED}},
            "containerID": "containerd://" + 2 * pod["metadata"]["uid"].replace("-", "")}])
