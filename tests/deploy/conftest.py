"""One control plane for the suite; each test gets it with one node, and the chart not installed."""

import pytest

from harness.release import Release, ReleaseCluster


@pytest.fixture(scope="session")
def release_cluster():
    """Apart from the other suites' control plane, which has a scheduler of its own."""
    with ReleaseCluster() as cluster:
        yield cluster


@pytest.fixture
def release(release_cluster):
    with Release(release_cluster) as release:
        yield release


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    report = (yield).get_result()
    release = getattr(item, "funcargs", {}).get("release")
    if report.failed and release:
        for pod in release.pods.values():
            for name, container in pod.containers.items():
                report.sections.append((f"end of {name}'s log on {pod.host.name}",
                                        container.log_tail(10)))
