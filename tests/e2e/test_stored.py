"""Records, inventories and cell files of format version 1 mean what they meant."""

import pytest

from harness.objects import pod
from tests.e2e.rules import Pods
from tests.stored import samples


@pytest.mark.parametrize("name", samples.load("expected-config.json"))
def test_a_cell_file_is_read_as_it_was(name):
    expected = samples.load("expected-config.json")[name]
    found = samples.observe_config(samples.FOLDER / "config" / name)
    assert samples.known_to(expected, found) == expected


def test_bookings_and_what_fits_beside_them_are_as_they_were(cluster):
    cluster.cellshare.kill()
    samples.restore(cluster)
    expected = samples.load("expected-cluster.json")
    assert samples.known_to(expected, samples.observe_cluster(cluster)) == expected


def test_the_server_carries_on_from_them(cluster, serve):
    cluster.cellshare.kill()
    samples.restore(cluster)
    pods = Pods(cluster)
    before = {each.name: each.annotations for each in cluster.placements()}
    serve(config=samples.CONFIG.read_text())
    for node in samples.load("expected-cluster.json")["nodes"]:
        for gpu in node["gpus"]:
            cluster.cellshare.wait_metric("gpu_booked_share", gpu["bookedShare"],
                                          node=node["name"], gpu=gpu["index"])

    # Half of that GPU is free, but reserved.
    pods.refuse(pod("latecomer", "0.1", on="cleared"))
    pods.delete("victim")
    del before["victim"]
    pods.wait_bound(*before, "preemptor")
    assert pods.alive() == {*before, "preemptor", "latecomer"}
    assert {each.name: each.annotations for each in pods.placed(*before)} == before
