"""The programs do their job outside the checkout, from the .deb and from `cmake --install`."""

import subprocess
from pathlib import Path

import pytest

from harness import programs
from harness.helm import render
from tests.deploy.support import add_gpu_node, container, gpu_pod, one


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def build():
    return Path(programs.cellshare()).parent


@pytest.fixture(scope="module")
def deb(build, tmp_path_factory):
    folder = tmp_path_factory.mktemp("deb")
    run("cpack", "--config", build / "CPackConfig.cmake", "-B", folder)
    [file] = folder.glob("cellshare_*.deb")
    return file


@pytest.fixture(scope="module")
def unpacked(deb):
    run("dpkg-deb", "--extract", deb, deb.parent / "root")
    return deb.parent / "root/usr"


def test_the_package_names_its_libraries(deb):
    depends = run("dpkg-deb", "--field", deb, "Depends")
    assert all(name in depends for name in ("libcpprest", "libgrpc++", "ca-certificates"))


def test_cmake_installs_the_same_files(build, unpacked, tmp_path):
    run("cmake", "--install", build, "--prefix", tmp_path)

    def files(folder):
        return {str(each.relative_to(folder)) for each in folder.rglob("*")}

    assert files(tmp_path) == files(unpacked)
    assert "share/cellshare/manifests/certificate.sh" in files(tmp_path)
    assert files(tmp_path / "share/cellshare/config") == {
        name for name in files(programs.ROOT / "config") if name.endswith((".yaml", ".json"))}
    example = tmp_path / "share/cellshare/config/desktop.yaml"
    assert "2 GPUs" in run(programs.kubernetes("kubectl"), "cellshare", "config", "show", example,
                           env={"PATH": str(tmp_path / "bin")}, cwd=tmp_path)


def test_the_packaged_programs_and_chart_place_a_pod(unpacked, release, build, monkeypatch):
    (unpacked / "bin/fake-nvml").symlink_to(build / "fake-nvml")
    monkeypatch.setenv("CELLSHARE_BIN", str(unpacked / "bin/cellshare"))
    try:
        release.helm("install", "cellshare", unpacked / "share/cellshare/helm/cellshare",
                     "--create-namespace")
        release.run()
        add_gpu_node(release, "gpu", 1)
    finally:
        (unpacked / "bin/fake-nvml").unlink()
    for process in (release.cellshare, release.agent("gpu")):
        assert Path(f"/proc/{process.pid}/exe").resolve().parent == unpacked / "bin"
    placed = release.cluster.place(gpu_pod("p"))
    assert "nvidia0" in release.hosts["gpu"].start_container(placed.pod)


def test_the_chart_names_the_limiter_where_the_package_puts_it(unpacked):
    agent = container(one(render("--set=limiter.enabled=true"), "DaemonSet", "cellshare-agent"),
                      "agent")
    [flag] = [each for each in agent["args"] if each.startswith("--limiter=")]
    assert (unpacked / flag.removeprefix("--limiter=/usr/")).read_bytes().startswith(b"\x7fELF")
