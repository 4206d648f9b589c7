"""The programs do their job outside the checkout, from the .deb and from `cmake --install`."""

import subprocess
from pathlib import Path

import pytest

from harness import programs
from harness.helm import CHART, render
from harness.package import deb
from tests.deploy.support import container, one


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def build():
    return Path(programs.cellshare()).parent


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("deb")
    run("dpkg-deb", "--extract", deb(), folder)
    return folder / "usr"


def test_the_package_names_its_libraries():
    depends = run("dpkg-deb", "--field", deb(), "Depends")
    assert all(name in depends for name in ("libcurl4", "libgrpc++", "ca-certificates"))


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


def test_the_packaged_chart_is_the_one_that_the_install_suite_runs(unpacked):
    def contents(folder):
        return {each.relative_to(folder): each.read_bytes()
                for each in folder.rglob("*") if each.is_file()}

    assert contents(unpacked / "share/cellshare/helm/cellshare") == contents(CHART)


def test_the_chart_names_the_limiter_where_the_package_puts_it(unpacked):
    agent = container(one(render("--set=limiter.enabled=true"), "DaemonSet", "cellshare-agent"),
                      "agent")
    [flag] = [each for each in agent["args"] if each.startswith("--limiter=")]
    assert (unpacked / flag.removeprefix("--limiter=/usr/")).read_bytes().startswith(b"\x7fELF")
