"""Probes in the containers of a real kubelet."""

import os

from tests.limiter.pods import Probe
from tests.node.gpu_node import container, gpu_pod


class Containers:
    """The image has only busybox, so the probe, the stand-in and glibc come from the host."""

    def __init__(self, gpu_node, system):
        self.node, self._system = gpu_node, system
        self._folder = gpu_node.folder / "shared"
        self._folder.mkdir()
        self._folder.chmod(0o777)
        for name in ("gpus", "clock"):
            (self._folder / name).touch()
            (self._folder / name).chmod(0o666)
        self._pipes = []
        self._probes = {}

    def _open_pipe(self, name):
        os.mkfifo(self._folder / name)
        (self._folder / name).chmod(0o666)
        self._pipes.append((self._folder / name).open("r+b", buffering=0))
        return self._pipes[-1]

    def container(self, pod, name, user=0, script=""):
        pipe = f"{pod}-{name}"
        self._probes[pod, name] = Probe(self._open_pipe(f"{pipe}.in"),
                                        self._open_pipe(f"{pipe}.out"))
        uuids = ",".join(gpu["uuid"] for gpu in self.node.machine.gpus)
        # With a cleared environment, which a limiter in LD_PRELOAD would not outlast.
        run = (f"env -i FAKE_CUDA_FILE=/shared/gpus FAKE_CUDA_UUIDS={uuids} "
               f"FAKE_CLOCK_FILE=/shared/clock LD_PRELOAD=/system/libfake-clock.so "
               f"/system/loader --library-path /system /system/probe "
               f"</shared/{pipe}.in >/shared/{pipe}.out &")
        return container(
            name, script=f"{script}\n{run}", securityContext={"runAsUser": user},
            volumeMounts=[{"name": each, "mountPath": f"/{each}"} for each in ("system", "shared")])

    def pod(self, name, request, *containers, **fields):
        return gpu_pod(name, request, *containers, **fields, volumes=[
            {"name": "system", "hostPath": {"path": str(self._system)}},
            {"name": "shared", "hostPath": {"path": str(self._folder)}}])

    def probe(self, pod, name="main", restarts=0):
        """Waits for the container, and goes to its first GPU. The stand-in shows it every GPU."""
        self.node.view(pod, name, restarts)
        return self._probes[pod, name].start_cuda().on(self.node.grants(pod, name)[0]["index"])

    def start(self, name, request, limit, *users, script=""):
        """A pod with a container, named by its number, for each user; gives their probes."""
        made = [self.container(name, str(number), user, script)
                for number, user in enumerate(users)]
        self.node.cluster.submit(self.pod(
            name, request, *made,
            labels={"sharedgpu/gpu_limit": limit, "sharedgpu/gpu_mem": "1Gi"}))
        return [self.probe(name, each["name"]) for each in made]

    def close(self):
        for pipe in self._pipes:
            pipe.close()
