"""The build's check of includes against cmake/layers.cmake, on a scratch tree."""

import subprocess

import pytest

from harness import programs


def check(root, source, header):
    (root / source).parent.mkdir(parents=True)
    (root / source).write_text(f'#include <vector>\n\n#include "{header}"\n')
    return subprocess.run(
        [programs.system("cmake"), f"-DROOT={root}", "-P",
         programs.ROOT / "cmake/check_layers.cmake"],
        capture_output=True, text=True, timeout=60, check=False)


@pytest.mark.parametrize("source, header", [
    ("scheduler/actions/a.cpp", "scheduler/policy/b.hpp"),
    ("scheduler/state/a.hpp", "base/b.hpp"),  # through the layers between
])
def test_an_include_of_a_lower_layer_passes(tmp_path, source, header):
    done = check(tmp_path, source, header)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("source, header", [
    ("config/a.cpp", "scheduler/model/b.hpp"),
    ("scheduler/state/a.hpp", "scheduler/actions/b.hpp"),
    ("scheduler/placement/packing/a.cpp", "platform/kube/b.hpp"),
    ("scheduler/state/a.cpp", "../actions/b.hpp"),
])
def test_an_include_against_the_layers_fails_and_is_named(tmp_path, source, header):
    done = check(tmp_path, source, header)
    assert done.returncode != 0
    assert f'{source} may not #include "{header}"' in " ".join(done.stderr.split())
