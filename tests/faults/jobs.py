"""A seeded stream of lone pods and gangs."""

import itertools
import random
from dataclasses import dataclass

from harness.objects import GIB, pod

# The first has a quota. The second has a team's limit, which states no memory.
LIMITED, WEIGHED = "limited", "weighed"
SPACES = ("default", LIMITED, WEIGHED)
GUARANTEES = {LIMITED: 10, WEIGHED: 5}
CLASSES = {"high": (100, "PreemptLowerPriority"), "urgent": (1000, "PreemptLowerPriority"),
           "patient": (500, "Never")}
GRACE = {"terminationGracePeriodSeconds": 600}


@dataclass
class Job:
    space: str
    pods: list
    gang: str | None = None
    hopeless: bool = False  # it can never run, whoever is evicted
    reuses_a_name: bool = False

    def name_gang(self, gang):
        self.gang = gang
        for body in self.pods:
            body["metadata"]["labels"]["sharedgpu/group_name"] = gang


def _asking(dice):
    """Keys, and the containers that they name."""
    request = dice.choices(["0.1", "0.25", "0.3", "0.5", "0.7", "1", "2"], [4, 5, 4, 5, 3, 2, 1])[0]
    memory = str(dice.choice([1, 5, 9]) * GIB)
    form = dice.random()
    if form < 0.07:
        return {"gpu_request": dice.choice(["0.25", "0.5"]), "gpu_count": dice.choice("223")}, {}
    if form < 0.15:
        main, side, early = ({"name": name, "image": "none"} for name in ("main", "side", "early"))
        return ({"gpu_request.main": dice.choice(["0.3", "0.6", "1"]), "gpu_request.side": "0.2",
                 "gpu_mem.side": memory, "gpu_request.early": dice.choice(["0.1", "0.7"])},
                {"containers": [main, side], "initContainers": [early]})
    return {"gpu_request": request, **({"gpu_mem": memory} if form < 0.35 else {})}, {}


def _gang(number, space, size, minimum, spec, keys):
    # Succeeded members count only for pods of their controller.
    owner = {"apiVersion": "batch/v1", "kind": "Job", "name": f"job-{number}",
             "uid": f"job-{number}", "controller": True}
    job = Job(space, [pod(f"gang-{number}-{index}", spec=spec, min_available=str(minimum), **keys)
                      for index in range(size)])
    for body in job.pods:
        body["metadata"]["ownerReferences"] = [owner]
    job.name_gang(f"gang-{number}")
    return job


def _hopeless(number, dice):
    """It would evict if cellshare guessed."""
    spec = {"priorityClassName": "urgent"}
    claim = {"name": "data", "persistentVolumeClaim": {"claimName": "missing"}}
    near = {"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"no": "1"}}}
    flaw = dice.choice([
        {"nodeSelector": {"mistyped": "yes"}}, {"volumes": [claim]},
        {"affinity": {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [near]}}},
        "too few", "too large"])
    if flaw == "too few":
        job = _gang(number, "default", 2, 3, spec, {"gpu_request": "2"})
    elif flaw == "too large":
        job = _gang(number, "default", 2, 2, spec, {"gpu_request": "3", "group_level": "node"})
    else:
        job = Job("default", [pod(f"pod-{number}", "2", spec={**spec, **flaw})])
    job.hopeless = True
    return job


def jobs(seed):
    dice = random.Random(f"jobs {seed}")
    for number in itertools.count():
        if dice.random() < 0.03:
            yield _hopeless(number, dice)
            continue
        space = dice.choices(SPACES, [80, 13, 7])[0]
        keys, spec = _asking(dice)
        keys["priority"] = dice.choice(["0", "0", "50"])
        if rank := dice.choices([None, *CLASSES], [76, 15, 6, 3])[0]:
            spec["priorityClassName"] = rank
            # A small pod finds free room, and so would seldom preempt.
            if keys.keys() == {"gpu_request", "priority"}:
                keys["gpu_request"] = dice.choice(["0.7", "1", "1", "2"])
        if keys.keys() == {"gpu_request", "priority"} and keys["gpu_request"] in ("1", "2"):
            if dice.random() < 0.5:
                keys["resources"] = {"nvidia.com/gpu": keys.pop("gpu_request")}
        if dice.random() < 0.3:
            spec.update(GRACE)
        if dice.random() >= 0.12:
            yield Job(space, [pod(f"pod-{number}", spec=spec, **keys)])
            continue
        size = dice.randint(2, 4)
        job = _gang(number, space, size, dice.choice([size, size, max(2, size - 1)]), spec, keys)
        job.reuses_a_name = dice.random() < 0.5
        if dice.random() < 0.25:  # a launcher, which needs no GPU
            meta = job.pods[0]["metadata"]
            meta["labels"] = {key: value for key, value in meta["labels"].items()
                              if not key.startswith("sharedgpu/gpu_")}
            job.pods[0]["spec"]["containers"] = [{"name": "main", "image": "none"}]
        yield job
