"""A seeded stream of pods and gangs, with deletions that keep the cluster nearly full.

The seed fixes which jobs come, and in what order. What is deleted also depends on what was bound.
"""

import itertools
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import requests

from harness.api import ApiError
from harness.objects import GIB, pod

LIMITED = "limited"  # the namespace with a quota
MOST_WAITING = 80
WORKERS = 4


def jobs(seed):
    """Each is a namespace and its pods."""
    dice = random.Random(f"jobs {seed}")
    for number in itertools.count():
        space = LIMITED if dice.random() < 0.15 else "default"
        request = dice.choices(["0.1", "0.25", "0.3", "0.5", "0.7", "1", "2"],
                               [4, 5, 4, 5, 3, 2, 1])[0]
        keys = {"priority": dice.choice(["0", "0", "50"])}
        if dice.random() < 0.25:
            keys["gpu_mem"] = str(dice.choice([1, 5, 9]) * GIB)
        if dice.random() >= 0.08:
            yield space, [pod(f"pod-{number}", request, **keys)]
            continue
        size = dice.randint(2, 4)
        keys.update(group_name=f"gang-{number}", group_headcount=str(size),
                    min_available=str(dice.choice([size, size, max(2, size - 1)])))
        members = [pod(f"gang-{number}-{index}", request, **keys) for index in range(size)]
        if dice.random() < 0.25:  # a launcher, which needs no GPU
            members[0] = pod(f"gang-{number}-0", **{
                key: value for key, value in keys.items() if key != "gpu_mem"})
        yield space, members


def path(name):
    space, name = name.split("/")
    return f"/api/v1/namespaces/{space}/pods/{name}"


class Load:
    def __init__(self, api, history, seed, total):
        self.total = total
        self.submitted = 0
        self._api, self._history, self._checker = api, history, history.checker
        self._jobs = jobs(seed)
        self._dice = random.Random(f"deletions {seed}")
        self._bodies = {}  # of the pods that we made and have not deleted
        self._finishing = set()
        self._binds, self._last_bind = 0, time.monotonic()
        self._stopping = threading.Event()
        self._pool = ThreadPoolExecutor(WORKERS)
        self._workers = [self._pool.submit(self._work) for _ in range(WORKERS)]

    @property
    def done(self):
        """Raises what a worker raised."""
        return all([worker.done() and worker.result() is None for worker in self._workers])

    def stop(self):
        self._stopping.set()
        self._pool.shutdown()

    def lost(self):
        """Pods that somebody else deleted. Only a gang's members may be evicted."""
        return [name for name, body in self._bodies.items() if name not in self._checker.pods
                and "sharedgpu/group_name" not in body["metadata"]["labels"]]

    def _work(self):
        while self.submitted < self.total and not self._stopping.is_set():
            with self._history.lock:
                calls, rest = self._plan()
            for call in calls:
                self._insist(*call)
            self._stopping.wait(rest)

    def _plan(self):
        """The next API calls, and the seconds to rest after them."""
        checker, now = self._checker, time.monotonic()
        if checker.seen["pods bound"] != self._binds:
            self._binds, self._last_bind = checker.seen["pods bound"], now
        live = {name: pod for name, pod in checker.pods.items() if name in self._bodies}
        if sum(pod.waits for pod in live.values()) < MOST_WAITING:
            space, bodies = next(self._jobs)
            return [self._create(space, body) for body in bodies], 0
        stalled = now - self._last_bind > 0.3
        fullness = sum(checker.share[gpu] for gpu in checker.gpus) / (1000 * len(checker.gpus))
        if fullness < 0.7 and not stalled:
            return [], 0.02
        # Slowly in an outage: a mistake after it shows best on a cluster that is still full.
        return self._remove(live), 0.4 if stalled else 0

    def _create(self, space, body):
        self.submitted += 1
        self._bodies[f"{space}/{body['metadata']['name']}"] = body
        return "POST", f"/api/v1/namespaces/{space}/pods", body

    def _delete(self, name):
        del self._bodies[name]
        return "DELETE", path(name), {"gracePeriodSeconds": 0}

    def _remove(self, live):
        # A partly bound gang is cellshare's to clear up; deleting it would hide the fault.
        names = [name for name, pod in live.items() if not self._checker.partly_bound(pod.gang)]
        if not names:
            return []
        name = self._dice.choice(names)
        victim = live[name]
        if not victim.gang:
            if victim.holds and name not in self._finishing and self._dice.random() < 0.1:
                self._finishing.add(name)
                return [("PATCH", f"{path(name)}/status", {"status": {"phase": "Succeeded"}})]
            return [self._delete(name)]
        if victim.gang in self._checker.started and self._dice.random() < 0.25:
            body = self._bodies[name]
            metadata = {**body["metadata"], "name": f"replacement-{self.submitted}"}
            return [self._delete(name), self._create(victim.space, {**body, "metadata": metadata})]
        return [self._delete(other) for other, pod in live.items() if pod.gang == victim.gang]

    def _insist(self, method, target, body):
        """Through outages. An attempt that seemed to fail may have worked."""
        deadline = time.monotonic() + 180
        while not self._stopping.is_set():
            try:
                self._api.call(method, target, body)
                return
            except ApiError as error:
                if error.status == (409 if method == "POST" else 404):
                    return
                # An API server that is starting forbids what it cannot judge yet.
                if error.status in (400, 422) or time.monotonic() > deadline:
                    raise
            except requests.RequestException:
                if time.monotonic() > deadline:
                    raise
            time.sleep(0.2)
