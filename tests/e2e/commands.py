"""Runs the commands that read a cluster, as a user does."""

import json
import subprocess

from harness import programs


def command(cluster, *arguments, stdin="", status=0, kubeconfig=None):
    done = subprocess.run(
        [programs.cellshare(), *map(str, arguments),
         "--kubeconfig", kubeconfig or cluster.kubeconfig],
        input=stdin, capture_output=True, encoding="utf-8", timeout=120, check=False)
    assert status in (None, done.returncode), done.stdout + done.stderr
    return done


def as_json(cluster, *arguments, **options):
    return json.loads(command(cluster, *arguments, "-o", "json", **options).stdout)
