"""Every revision that the API server wrote, read from etcd, which outlives its restarts."""

import base64
import json
import threading

from harness import loopback
from harness.wait import until

# Objects that we can read, and no revision forgotten before we have.
API_SERVER_FLAGS = ["--storage-media-type=application/json", "--etcd-compaction-interval=0"]
EVERY_KEY = {"key": "AA==", "range_end": "AA=="}
PODS, NODES, EVENTS = "/registry/pods/", "/registry/minions/", "/registry/events/"


class History:
    """Feeds the checker from now on. Hold `lock` to look at the checker."""

    def __init__(self, etcd, checker):
        self.checker = checker
        self.lock = threading.RLock()
        self._url = etcd.url
        self.first = self.revision = self.newest()
        self._failure = None
        self._stopping = False
        threading.Thread(target=self._follow, daemon=True).start()

    def stop(self):
        self._stopping = True

    def catch_up(self):
        newest = self.newest()
        until(f"revision {newest}", lambda: self._failure or self.revision >= newest, 120)
        if self._failure:
            raise self._failure

    def newest(self):
        with loopback.session() as client:
            reply = client.post(f"{self._url}/v3/kv/range", json={"key": "AA=="}, timeout=60)
        return int(reply.json()["header"]["revision"])

    def _follow(self):
        ask = {"create_request": {**EVERY_KEY, "start_revision": self.revision + 1}}
        try:
            with loopback.session().post(f"{self._url}/v3/watch", json=ask, stream=True) as reply:
                for line in reply.iter_lines(chunk_size=None):
                    if self._stopping:
                        return
                    for event in json.loads(line)["result"].get("events", []) if line else []:
                        self._apply(event)
            raise AssertionError("etcd ended the watch")
        except Exception as failure:  # raised in the test's thread by catch_up
            self._failure = failure

    def _apply(self, event):
        key = base64.b64decode(event["kv"]["key"]).decode()
        revision = int(event["kv"]["mod_revision"])
        # All keys are watched so that a gap shows. One revision may change several.
        assert revision - self.revision in (0, 1), f"a gap from {self.revision} to {revision}"
        if key.startswith((PODS, NODES, EVENTS)):
            gone = event.get("type") == "DELETE"
            body = None if gone else json.loads(base64.b64decode(event["kv"]["value"]))
            with self.lock:
                if key.startswith(PODS):
                    self.checker.see_pod(revision, key.removeprefix(PODS), body)
                elif key.startswith(NODES):
                    self.checker.see_node(revision, key.removeprefix(NODES), body)
                elif body:
                    self.checker.evictions.see_event(revision, body)
        self.revision = revision
