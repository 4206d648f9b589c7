"""Registers the shipped webhooks and policies with the local cluster."""

import base64
from pathlib import Path

import yaml

from . import loopback
from .api import PODS, ApiError, Object
from .cluster import Cluster
from .loopback import HOST
from .objects import pod
from .wait import until

MANIFESTS = Path(__file__).parents[1] / "deploy/helm/cellshare/files/admission"
GROUP = "/apis/admissionregistration.k8s.io/v1"
COLLECTIONS = {"MutatingWebhookConfiguration": "mutatingwebhookconfigurations",
               "ValidatingAdmissionPolicy": "validatingadmissionpolicies",
               "ValidatingAdmissionPolicyBinding": "validatingadmissionpolicybindings"}


def dry_run(cluster: Cluster, body: Object) -> Object | str:
    """The pod as admission leaves it, or the reason why it is refused."""
    try:
        return cluster.api.call("POST", PODS, body, dryRun="All")
    except ApiError as error:
        return str(error)


def _policy_in_force(cluster: Cluster) -> bool:
    """An update is judged by the policy alone."""
    change = {"metadata": {"annotations": {"sharedgpu/cell_id": "probe"}}}
    cluster.submit(pod("policy-probe", spec={"schedulerName": "nobody"}))
    try:
        cluster.api.call("PATCH", f"{PODS}/policy-probe", change, dryRun="All")
    except ApiError:
        return True
    finally:
        cluster.delete_pod("policy-probe")
    return False


def _webhook_in_force(cluster: Cluster) -> bool:
    return "webhook" in str(dry_run(cluster, pod("probe", "invalid")))


def enable_admission(cluster: Cluster, hide: bool = False) -> str:
    """Adds cellshare's flags, which count from its next start. Returns the webhook's address."""
    address = f"{HOST}:{loopback.free_port()}"
    pair = cluster.authority.server("admission")
    cluster.cellshare.flags += ["--admission-listen", address, "--admission-cert-file",
                                str(pair.certificate), "--admission-key-file", str(pair.key),
                                "--dialect=vendor"]
    bundle = base64.b64encode(cluster.authority.certificate.read_bytes()).decode()
    for name in ["hide"] * hide + ["vendor", "webhook", "policy"]:
        for manifest in yaml.safe_load_all((MANIFESTS / f"{name}.yaml").read_text()):
            for webhook in manifest.get("webhooks", []):
                path = webhook["clientConfig"]["service"]["path"]
                webhook["clientConfig"] = {"url": f"https://{address}{path}", "caBundle": bundle}
            cluster.api.create(f"{GROUP}/{COLLECTIONS[manifest['kind']]}", manifest)
    until("admission to take effect",
          lambda: _webhook_in_force(cluster) and _policy_in_force(cluster))
    return address


def disable_admission(cluster: Cluster) -> None:
    for collection in COLLECTIONS.values():
        cluster.api.delete(f"{GROUP}/{collection}")
    until("admission to end",
          lambda: not _webhook_in_force(cluster) and not _policy_in_force(cluster))
