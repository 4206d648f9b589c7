"""Runs a pod template's commands as processes, and reports on them as kubelet would.

Only paths and listen addresses are rewritten. A path leads into a folder that holds nothing but
the container's mounts, and an address is the pod's own, which is on loopback.
"""

import base64
import re
from collections.abc import Callable
from datetime import datetime, timezone
from pathlib import Path

from . import loopback, programs
from .agent import agent_program
from .api import Object
from .cluster import Cluster
from .host import Host
from .loopback import HOST
from .metrics import Metrics
from .service import Service
from .wait import ClusterError

_PROGRAMS: dict[str, Callable[[], str]] = {
    "cellshare": programs.cellshare, "cellshare-agent": agent_program,
    "kube-scheduler": lambda: programs.kubernetes("kube-scheduler")}


def _now() -> str:
    return datetime.now(timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")


class Container(Service):
    """Stays down once it is stopped or killed: nothing acts on a liveness probe."""

    def __init__(self, pod: "Pod", spec: Object) -> None:
        super().__init__(pod.folder / spec["name"])
        self.pod = pod
        self.spec = spec
        self._starts = 0
        self._started_at = ""
        self._root = self.folder / "fs"
        for mount in spec.get("volumeMounts", []):
            link = self._root / mount["mountPath"].lstrip("/")
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(pod.volume(mount["name"]))

    def command(self) -> list[str]:
        fields = {"spec.nodeName": self.pod.host.name, "status.podIP": self.pod.ip}
        variables = {each["name"]: each["value"] if "value" in each
                     else fields[each["valueFrom"]["fieldRef"]["fieldPath"]]
                     for each in self.spec.get("env", [])}

        def local(argument: str) -> str:
            argument = re.sub(r"\$\((\w+)\)", lambda name: str(variables[name[1]]), argument)
            argument = re.sub(r"listen=(127\.0\.0\.1|0\.0\.0\.0)?:", f"listen={self.pod.ip}:",
                              argument)
            return re.sub(r"^(--[\w-]+=)/", rf"\1{self._root}/", argument)

        environment = {"KUBERNETES_SERVICE_HOST": HOST,
                       "KUBERNETES_SERVICE_PORT": str(self.pod.cluster.apiserver.port),
                       **variables, **self.pod.host.environment, **self.environment}
        program, *arguments = self.spec["command"] + self.spec["args"]
        return [programs.system("unshare"), "--mount", "--uts",
                str(Path(__file__).with_name("container.sh")), self.pod.name, str(self.pod.account),
                "env", "-i", *(f"{name}={value}" for name, value in environment.items()),
                _PROGRAMS[program](), *map(local, arguments)]

    def passes(self, probe: str) -> bool:
        """`probe` is readiness, liveness or startup. One that the container lacks passes."""
        request = self.spec.get(f"{probe}Probe", {}).get("httpGet")
        with loopback.session() as client:
            return not request or loopback.answers(
                client, f"http://{self.pod.address(request['port'])}{request['path']}")

    def ready(self) -> bool:
        return self.running and self.passes("readiness")

    def start(self, wait: bool = True) -> None:
        self.pod.project()
        self._starts += 1
        self._started_at = _now()
        super().start(wait)
        self.pod.changed()

    def stop(self, timeout: float = 30) -> int:
        status = super().stop(timeout)
        self.pod.changed()
        return status

    def kill(self) -> None:
        if self.running:
            super().kill()
            self.pod.changed()

    def status(self) -> Object:
        if self.running:
            state: Object = {"running": {"startedAt": self._started_at}}
        else:
            state = {"waiting": {"reason": "CrashLoopBackOff" if self._starts
                                 else "ContainerCreating"}}
        return {"name": self.name, "image": self.spec["image"], "imageID": "", "state": state,
                "ready": self.ready(), "started": self.running,
                "restartCount": max(0, self._starts - 1)}


class Pod:
    """Creates the Pod of a Deployment or DaemonSet. `changed` is called when a process has."""

    def __init__(self, cluster: Cluster, owner: Object, folder: Path, host: Host, ip: str,
                 changed: Callable[[], None]) -> None:
        self.cluster, self.folder, self.host, self.ip = cluster, folder, host, ip
        self.changed = changed
        self.template: Object = owner["spec"]["template"]
        self.ready = False
        self._space = f"/api/v1/namespaces/{owner['metadata']['namespace']}"
        self._volumes = {each["name"]: each for each in self.template["spec"]["volumes"]}
        self._conditions: dict[str, Object] = {}
        self.account = folder / "account"
        self.account.mkdir(parents=True)
        self.containers = {each["name"]: Container(self, each)
                           for each in self.template["spec"]["containers"]}
        created = cluster.api.create(f"{self._space}/pods", {
            "metadata": {**self.template["metadata"],
                         "generateName": f"{owner['metadata']['name']}-"},
            "spec": {**self.template["spec"], "nodeName": host.name}})
        self.name: str = created["metadata"]["name"]
        self.path = f"{self._space}/pods/{self.name}"
        self.token: str = cluster.api.create(
            f"{self._space}/serviceaccounts/{created['spec']['serviceAccountName']}/token",
            {"spec": {"boundObjectRef": {"apiVersion": "v1", "kind": "Pod", "name": self.name}}}
        )["status"]["token"]
        (self.account / "token").write_text(self.token)
        (self.account / "namespace").write_text(owner["metadata"]["namespace"])
        (self.account / "ca.crt").write_bytes(cluster.authority.certificate.read_bytes())

    def address(self, port: int | str) -> str:
        """Of a port's number or name."""
        named = {each["name"]: each["containerPort"] for container in self.containers.values()
                 for each in container.spec.get("ports", [])}
        return f"{self.ip}:{named.get(port, port)}"

    def metrics(self) -> Metrics:
        with loopback.session() as client:
            return Metrics(client.get(f"http://{self.address('metrics')}/metrics", timeout=30).text)

    def volume(self, name: str) -> Path:
        source = self._volumes[name].get("hostPath")
        folder: Path = (self.host.root / source["path"].lstrip("/") if source
                        else self.folder / "volumes" / name)
        if source and source["type"] == "Directory" and not folder.is_dir():
            raise ClusterError(f"{self.host.name} has no folder {source['path']}")
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def project(self) -> None:
        """Brings the mounted ConfigMaps and Secrets up to date."""
        for name, volume in self._volumes.items():
            if source := volume.get("configMap"):
                data = self.cluster.api.get(f"{self._space}/configmaps/{source['name']}")["data"]
                files = {key: text.replace("//127.0.0.1:8888", f"//{self.ip}:8888").encode()
                         for key, text in data.items()}
            elif source := volume.get("secret"):
                data = self.cluster.api.get(f"{self._space}/secrets/{source['secretName']}")["data"]
                files = {key: base64.b64decode(text) for key, text in data.items()}
            else:
                continue
            for key, content in files.items():
                file = self.volume(name) / key
                if not file.exists() or file.read_bytes() != content:
                    draft = file.with_name("draft")
                    draft.write_bytes(content)
                    draft.replace(file)

    def report(self) -> None:
        statuses = [each.status() for each in self.containers.values()]
        self.ready = all(each["ready"] for each in statuses)
        for kind, holds in (("PodScheduled", True), ("Initialized", True),
                            ("ContainersReady", self.ready), ("Ready", self.ready)):
            if self._conditions.get(kind, {}).get("status") != str(holds):
                self._conditions[kind] = {"type": kind, "status": str(holds),
                                          "lastTransitionTime": _now()}
        self.cluster.api.patch(f"{self.path}/status", {"status": {
            "phase": "Running", "podIP": self.ip, "podIPs": [{"ip": self.ip}],
            "containerStatuses": statuses, "conditions": list(self._conditions.values())}})

    def delete(self) -> None:
        self.changed = lambda: None
        for container in reversed(self.containers.values()):
            if container.running:
                container.stop()  # so that kube-scheduler gives up the Lease
        self.cluster.api.delete(self.path)
