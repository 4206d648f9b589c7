"""Puts the services together, and submits and follows pods."""

import itertools
import shutil
import tempfile
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from . import objects
from .api import EVENTS, NODES, PODS, Object
from .cellshare import Cellshare
from .control_plane import ApiServer, Etcd
from .controllers import ControllerManager
from .exporter import Exporter
from .objects import Placement
from .pki import Authority
from .prometheus import Prometheus
from .scheduler import Scheduler
from .service import Service
from .wait import PATIENCE, until

S = TypeVar("S", bound=Service)


class Cluster:
    """Nothing runs until it is started, so flags can be set first. Leaving `with` ends it all."""

    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="cellshare-"))
        self.services: list[Service] = []
        self._markers = (f"marker-{number}" for number in itertools.count())
        self.exporter = Exporter()
        try:
            self.authority = Authority(self.folder / "pki")
            self.etcd = self.own(Etcd(self.folder / "etcd"))
            self.apiserver = self.own(
                ApiServer(self.folder / "kube-apiserver", self.etcd, self.authority))
            self.api = self.apiserver.api
            self.kubeconfig = self.apiserver.kubeconfig
            self.prometheus = self.own(
                Prometheus(self.folder / "prometheus", self.exporter.address))
            self.cellshare = self.own(Cellshare(self.folder / "cellshare", self.kubeconfig))
            self.scheduler = self.own(Scheduler(
                self.folder / "kube-scheduler", self.cellshare.scheduler_config(self.kubeconfig),
                self.authority))
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> "Cluster":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def own(self, service: S) -> S:
        """Has a service, such as a second replica, end with the cluster."""
        self.services.append(service)
        return service

    @cached_property
    def controllers(self) -> ControllerManager:
        """`start` leaves it out, since few need it."""
        return self.own(ControllerManager(
            self.folder / "kube-controller-manager", self.kubeconfig, self.authority))

    def start_control_plane(self) -> None:
        self.etcd.start()
        self.apiserver.start()

    def start(self, prometheus: bool = True) -> None:
        if prometheus:
            self.prometheus.start(wait=False)
        self.start_control_plane()
        self.cellshare.start()
        self.scheduler.start()
        if prometheus:
            self.prometheus.wait_ready()

    def close(self) -> None:
        for service in reversed(self.services):
            service.kill()  # their state is about to be deleted, so there is nothing to flush
        self.exporter.stop()
        shutil.rmtree(self.folder, ignore_errors=True)

    def clear(self) -> None:
        self.api.delete(PODS)
        self.api.delete(NODES)
        self.exporter.report()

    def settle(self, timeout: float = PATIENCE) -> None:
        """Returns once kube-scheduler and cellshare have seen every change to nodes and pods.

        Watches keep their order, so it is enough that both have seen a later node and pod.
        """
        name = next(self._markers)
        taint = {"key": "marker", "effect": "NoSchedule"}
        self.api.create(NODES, objects.node(name, 1, "Marker", taints=[taint],
                                            resources={"sharedgpu/slot": "1"}))
        self.cellshare.wait_metric("gpu_booked_share", 0, node=name)
        self.submit(objects.pod(name, "1", on=name, spec={"tolerations": [{"key": "marker"}]}))
        self.placed(name, timeout)
        self.delete_pod(name)
        self.cellshare.wait_metric("gpu_booked_share", 0, node=name)
        self.api.delete(f"{NODES}/{name}")
        self.cellshare.wait_metric("gpu_booked_share", None, node=name)

    def add_nodes(self, *nodes: Object) -> None:
        """In order, which is the order that breaks ties, and known to both schedulers on return."""
        for node in nodes:
            self.api.create(NODES, node)
        self.settle()

    def annotate_node(self, name: str, annotations: dict[str, str | None]) -> None:
        self.api.patch(f"{NODES}/{name}", {"metadata": {"annotations": annotations}})

    def submit(self, pod: Object) -> Object:
        return self.api.create(PODS, pod)

    def pod(self, name: str) -> Object:
        return self.api.get(f"{PODS}/{name}")

    def delete_pod(self, name: str) -> None:
        self.api.delete(f"{PODS}/{name}")

    def set_phase(self, name: str, phase: str) -> None:
        """As the pod's kubelet would."""
        self.api.patch(f"{PODS}/{name}/status", {"status": {"phase": phase}})

    def placements(self) -> list[Placement]:
        return [Placement(pod) for pod in self.api.items(PODS, fieldSelector="spec.nodeName!=")]

    def placed(self, name: str, timeout: float = PATIENCE) -> Placement:
        """Waits for the pod to be bound."""
        def probe() -> Placement | None:
            pod = self.pod(name)
            return Placement(pod) if pod["spec"].get("nodeName") else None

        return until(f"{name} to be bound", probe, timeout, lambda: self.pod(name)["status"])

    def place(self, pod: Object) -> Placement:
        return self.placed(self.submit(pod)["metadata"]["name"])

    def refused(self, name: str, words: str = "") -> str:
        """Waits for a FailedScheduling event with the words, which `kubectl describe` shows."""
        selector = f"reason=FailedScheduling,involvedObject.uid={self.pod(name)['metadata']['uid']}"

        def messages() -> list[str]:
            return [event["message"] for event in self.api.items(EVENTS, fieldSelector=selector)]

        return until(f"{name} to be refused with {words!r}",
                     lambda: next((text for text in messages() if words in text), None),
                     detail=lambda: (self.pod(name)["spec"].get("nodeName"), messages()))

    def refuse(self, pod: Object, words: str = "") -> str:
        return self.refused(self.submit(pod)["metadata"]["name"], words)
