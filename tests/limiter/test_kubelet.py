"""The limiter in containers, through the real webhook, scheduler, agent, kubelet and containerd."""

import os

import pytest

from harness.objects import GIB
from harness.wait import until
from tests.limiter.pods import Probe, built, shares
from tests.node.conftest import kubelet_cluster, node  # noqa: F401
from tests.node.gpu_node import container, gpu_pod

PRELOAD = 'echo "preload [$(cat /etc/ld.so.preload)]"'
WRITE_PEERS = """
for file in /opt/cellshare/peers/* /opt/cellshare/peers/new /opt/cellshare/lib/limits; do
  if (true >>$file) 2>/dev/null; then echo "wrote $file"; else echo "refused $file"; fi
done
"""


class Containers:
    """The image has only busybox, so the probe, the stand-in and glibc come from the host."""

    def __init__(self, gpu_node, system):
        self.node, self._system = gpu_node, system
        self._folder = gpu_node.folder / "shared"
        self._folder.mkdir()
        self._folder.chmod(0o777)
        (self._folder / "gpus").touch()
        (self._folder / "gpus").chmod(0o666)
        self.pipes = []

    def _open_pipe(self, name):
        os.mkfifo(self._folder / name)
        (self._folder / name).chmod(0o666)
        self.pipes.append((self._folder / name).open("r+b", buffering=0))
        return self.pipes[-1]

    def start(self, name, request, limit, *users, script=""):
        """A pod with a container, named by its number, for each user; gives their probes."""
        probes, containers = [], []
        for number, user in enumerate(users):
            pipe = f"{name}-{number}"
            probes.append(Probe(self._open_pipe(f"{pipe}.in"), self._open_pipe(f"{pipe}.out")))
            # With a cleared environment, which LD_PRELOAD would not outlast.
            run = (f"env -i FAKE_CUDA_FILE=/shared/gpus FAKE_CUDA_UUIDS=$NVIDIA_VISIBLE_DEVICES "
                   f"/system/loader --library-path /system /system/probe "
                   f"</shared/{pipe}.in >/shared/{pipe}.out &")
            containers.append(container(
                str(number), script=f"{script}\n{run}", securityContext={"runAsUser": user},
                volumeMounts=[{"name": each, "mountPath": f"/{each}"}
                              for each in ("system", "shared")]))
        self.node.cluster.submit(gpu_pod(
            name, request, *containers,
            labels={"sharedgpu/gpu_limit": limit, "sharedgpu/gpu_mem": "1Gi"},
            volumes=[{"name": "system", "hostPath": {"path": str(self._system)}},
                     {"name": "shared", "hostPath": {"path": str(self._folder)}}]))
        for number in range(len(users)):
            self.node.view(name, str(number))
        return [probe.start_cuda() for probe in probes]


@pytest.fixture
def containers(node, old_system):  # noqa: F811
    node.install_nvidia(1)
    node.start("--limiter", built("libcellshare-limiter.so"))
    made = Containers(node, old_system)
    yield made
    for pipe in made.pipes:
        pipe.close()


def test_a_pods_containers_share_limits_that_outlast_the_agent(containers):
    agent = containers.node.agent
    root, user = containers.start("pair", "0.2", "0.3", 0, 1000)
    (neighbour,) = containers.start("neighbour", "0.5", "0.5", 0, script=WRITE_PEERS)
    lines = containers.node.view("neighbour", "0").lines
    assert [line.split()[0] for line in lines if " /opt/cellshare/" in line] == ["refused"] * 4

    root.allocate(GIB // 2)
    assert user.do("info")[:2] == [GIB // 2, GIB] and user.is_refused(GIB)
    neighbour.allocate(GIB)

    agent.kill()
    user.allocate(GIB // 2)
    assert root.is_refused(1)
    first, second, other = shares(root.busy(), user.busy(), neighbour.busy(), seconds=2)
    assert 0.15 < first + second < 0.45 and 0.3 < other < 0.65

    agent.start()

    def counter(name, pod):
        return agent.metrics().total(f"cellshare_agent_pod_gpu_{name}_total", pod=pod)

    assert until("the counters", lambda: counter("refused_allocations", "pair")) == 2
    assert counter("refused_allocations", "neighbour") == 0
    assert counter("throttled_seconds", "pair") > 0.5
    containers.node.wait_offering()

    user.send("exit")
    until("the other container's memory", lambda: root.free_bytes() == GIB // 2)


def test_accounts_outlast_the_agent_but_not_a_reboot(containers):
    agent = containers.node.agent
    (probe,) = containers.start("early", "0.5", "0.5", 0)
    assert probe.is_refused(2 * GIB)
    for rebooted in (False, True):
        agent.kill()
        if rebooted:
            (agent.state_dir / "boot_id").write_text("an earlier boot")
        agent.start()
        containers.node.wait_offering()
        assert len(list(agent.state_dir.glob("accounts/*"))) == (0 if rebooted else 1)


@pytest.mark.parametrize("vendor, request_", [("nvidia", "1"), ("amd", "0.5")])
def test_a_whole_gpu_and_an_amd_gpu_get_no_limiter(node, vendor, request_):  # noqa: F811
    getattr(node, f"install_{vendor}")(1)
    node.start("--limiter", built("libcellshare-limiter.so"))
    view = node.run(gpu_pod("free", request_, container(script=PRELOAD)))
    assert "preload []" in view.lines and not any("ld.so" in line for line in view.lines)
