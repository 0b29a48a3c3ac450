"""Hosts as network namespaces of a test's own, joined only to each other by veth pairs."""

import subprocess

import psutil
import pytest

from tests.helpers import wait_for


class Host:
    """A namespace without a name. It lasts as long as the processes that are started in it."""

    def __init__(self, processes):
        trial = "unshare --net ip link add end0 type veth peer name end1 && nsenter --version"
        if subprocess.run(["sh", "-c", trial], capture_output=True).returncode:
            pytest.skip("making network namespaces needs root, `ip`, `unshare` and `nsenter`")
        holder = processes.start("unshare", "--net", "sleep", "infinity")
        wait_for(lambda: psutil.Process(holder.pid).name() == "sleep")
        self.pid = holder.pid
        self.prefix = ["nsenter", f"--net=/proc/{self.pid}/ns/net"]
        self.ip("link set lo up")

    def ip(self, words):
        subprocess.run([*self.prefix, "ip", *words.split()], check=True)


def star(head, hosts):
    """Link each host to a bridge in `head`, where its link is `link0`, `link1` and so on.

    Give the addresses, with that of `head` first. No host has a route to anywhere else.
    """
    addresses = [f"10.77.0.{n + 1}" for n in range(len(hosts) + 1)]
    head.ip("link add hub type bridge")
    head.ip(f"address add {addresses[0]}/24 dev hub")
    head.ip("link set hub up")
    for number, host in enumerate(hosts):
        head.ip(f"link add link{number} type veth peer name wire netns {host.pid}")
        head.ip(f"link set link{number} master hub up")
        host.ip(f"address add {addresses[number + 1]}/24 dev wire")
        host.ip("link set wire up")
    return addresses
