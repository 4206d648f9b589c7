"""Chart values of format version 1 set what they set."""

import pytest

from tests.stored import samples


@pytest.mark.parametrize("name", samples.load("expected-values.json"))
def test_values_render_as_they_did(name):
    expected = samples.load("expected-values.json")[name]
    found = samples.observe_values(samples.FOLDER / "values" / name)
    assert samples.known_to(expected, found) == expected
    assert ("DaemonSet/cellshare-agent" in found) == ("DaemonSet/cellshare-agent" in expected)
