"""The few Kubernetes API calls that the local cluster needs."""

import json
import threading
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import requests

from . import loopback
from .wait import ClusterError

Object = dict[str, Any]

NODES = "/api/v1/nodes"
PODS = "/api/v1/namespaces/default/pods"
EVENTS = "/api/v1/namespaces/default/events"
PRIORITY_CLASSES = "/apis/scheduling.k8s.io/v1/priorityclasses"


class ApiError(ClusterError):
    def __init__(self, reply: requests.Response) -> None:
        super().__init__(f"{reply.request.method} {reply.url}: {reply.status_code} {reply.text}")
        self.status = reply.status_code


class Api:
    """Safe to use from several threads."""

    def __init__(self, url: str, ca: Path, token: str) -> None:
        self.url = url
        self._ca = ca
        self._token = token
        self._local = threading.local()

    @property
    def session(self) -> requests.Session:
        if not hasattr(self._local, "session"):
            self._local.session = loopback.session(self._ca)
            self._local.session.headers["Authorization"] = f"Bearer {self._token}"
        client: requests.Session = self._local.session
        return client

    def call(self, method: str, path: str, body: Object | None = None, **query: str) -> Object:
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        reply = self.session.request(
            method, self.url + path, params=query, headers={"Content-Type": kind}, timeout=120,
            data=None if body is None else json.dumps(body))
        if not reply.ok:
            raise ApiError(reply)
        result: Object = reply.json()
        return result

    def get(self, path: str) -> Object:
        return self.call("GET", path)

    def items(self, path: str, **query: str) -> list[Object]:
        return list(self.call("GET", path, None, **query)["items"])

    def create(self, path: str, body: Object) -> Object:
        return self.call("POST", path, body)

    def create_all(self, path: str, bodies: Iterable[Object], parallel: int = 8) -> list[Object]:
        with ThreadPoolExecutor(parallel) as pool:
            return list(pool.map(lambda body: self.create(path, body), bodies))

    def patch(self, path: str, change: Object) -> Object:
        return self.call("PATCH", path, change)

    def delete(self, path: str) -> None:
        """One object or a whole collection, at once: no kubelet would confirm a slower end."""
        self.call("DELETE", path, {"gracePeriodSeconds": 0})
