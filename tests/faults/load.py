"""Submits the jobs, ends enough of them to keep the cluster nearly full, and plays the controllers.

The seed fixes which jobs come, and in what order. What ends also depends on what was bound.
"""

import itertools
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import requests

from harness.api import ApiError
from tests.faults.jobs import jobs

MOST_WAITING = 80
WORKERS = 4
# How many of a running gang's members end, and how; with none, the gang is deleted. They come in
# turn, so that a short run has each.
FATES = [("Failed", 1), ("Succeeded", 1), ("Failed", 2), (None, 0), ("Succeeded", 4), (None, 0)]


def path(name):
    space, name = name.split("/")
    return f"/api/v1/namespaces/{space}/pods/{name}"


class Load:
    def __init__(self, api, history, seed, total):
        self.total = total
        self.submitted = 0
        self.did = Counter()
        self._api, self._history, self._checker = api, history, history.checker
        self._jobs = jobs(seed)
        self._dice = random.Random(f"deletions {seed}")
        self._fates = itertools.cycle(FATES)
        self._made = {}  # the job and body of each pod that we made and have not deleted
        self._unseen = set()  # of those, the ones that may not exist yet
        self._finishing = set()
        self._gangs = {}  # the names that have been used, and by which job last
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

    def tend(self):
        """For when the workers are done. Says whether there was anything to do."""
        with self._history.lock:
            calls = self._tend()
            calls += [self._delete(name) for name, (job, _) in list(self._made.items())
                      if job.hopeless]
        self.send(calls)
        return bool(calls)

    def collect(self, node):
        """As Kubernetes does for a node that has gone."""
        with self._history.lock:
            calls = [call for name, pod in self._live().items() if pod.node == node and pod.holds
                     for call in self._replace(name)]
        self.send(calls)

    def lost(self):
        """Pods that somebody else deleted, and did not evict."""
        return self._made.keys() - self._checker.pods.keys() - self._checker.evicted

    def send(self, calls):
        for call in calls:
            self._insist(*call)

    def _work(self):
        while self.submitted < self.total and not self._stopping.is_set():
            with self._history.lock:
                calls, rest = self._plan()
            self.send(calls)
            self._stopping.wait(rest)

    def _live(self):
        live = {name: pod for name, pod in self._checker.pods.items() if name in self._made}
        self._unseen -= live.keys()
        return live

    def _plan(self):
        """The next API calls, and the seconds to rest after them."""
        checker, now = self._checker, time.monotonic()
        if checker.seen["pods bound"] != self._binds:
            self._binds, self._last_bind = checker.seen["pods bound"], now
        if calls := self._tend():
            return calls, 0
        live = self._live()
        if sum(pod.waits for pod in live.values()) < MOST_WAITING:
            return self._submit(next(self._jobs), live), 0
        stalled = now - self._last_bind > 0.3
        booked = sum(checker.books.share[gpu] for gpu in checker.gpus)
        if booked < 700 * len(checker.gpus) and not stalled:
            return [], 0.02
        # Slowly in an outage: a mistake after it shows best on a cluster that is still full.
        names = self._dice.sample(list(live), len(live))
        calls = next(filter(None, (self._end(name, live) for name in names)), [])
        return calls, 0.4 if stalled or not calls else 0

    def _tend(self):
        """As kubelet ends an evicted pod, and a Job replaces it."""
        return [call for name in sorted(self._checker.evicted & self._made.keys())
                for call in self._replace(name)]

    def _submit(self, job, live):
        if job.reuses_a_name:
            # The last run has left nothing but members that succeeded.
            busy = {id(other) for name, (other, _) in self._made.items()
                    if name not in live or not live[name].ended}
            for (space, gang), last in reversed(self._gangs.items()):
                members = self._checker.members[f"{space}/{gang}"].values()
                if space == job.space and id(last) not in busy and all(p.ended for p in members):
                    job.name_gang(gang)
                    self.did["gang names reused"] += 1
                    break
        if job.gang:
            self._gangs[job.space, job.gang] = job
        return [self._create(job, body) for body in job.pods]

    def _create(self, job, body):
        self.submitted += 1
        name = f"{job.space}/{body['metadata']['name']}"
        self._made[name] = job, body
        self._unseen.add(name)
        return "POST", f"/api/v1/namespaces/{job.space}/pods", body

    def _delete(self, name):
        del self._made[name]
        self._unseen.discard(name)
        return "DELETE", path(name), {"gracePeriodSeconds": 0}

    def _finish(self, name, phase):
        self._finishing.add(name)
        return "PATCH", f"{path(name)}/status", {"status": {"phase": phase}}

    def _replace(self, name):
        """Deletes it. Only a gang's member has a successor."""
        job, body = self._made[name]
        if not job.gang:
            return [self._delete(name)]
        self.did["members replaced"] += 1
        metadata = {**body["metadata"], "name": f"replacement-{self.submitted}"}
        return [self._delete(name), self._create(job, {**body, "metadata": metadata})]

    def _end(self, name, live):
        """Some or all of this pod's job, if now is a time for that."""
        chosen, (job, _) = live[name], self._made[name]
        names = [other for other, (its, _) in self._made.items() if its is job]
        if self._unseen.intersection(names):
            return []
        # A partly bound gang is cellshare's to clear up; deleting it would hide the fault.
        if job.gang and self._checker.partly_bound(chosen.gang):
            return []
        pods = [live[other] for other in names if other in live]
        # Withdrawing a preemptor would hide that it evicted in vain.
        if not job.hopeless and any(pod.waits and pod.priority and pod.may_preempt for pod in pods):
            return []
        running = [pod.name for pod in pods if pod.runs and pod.name not in self._finishing]
        if running and not job.gang and self._dice.random() < 0.1:
            return [self._finish(name, "Succeeded")]
        phase, count = next(self._fates) if running and job.gang else (None, 0)
        if ending := running[:count]:
            calls = [self._finish(each, phase) for each in ending]
            if phase == "Failed":
                calls += [call for each in ending for call in self._replace(each)]
            return calls
        return [self._delete(other) for other in names]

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
