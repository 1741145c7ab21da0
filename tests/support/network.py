"""A network with nothing but loopback, which several processes can join."""

import shutil
import subprocess
import sys

# Brings `lo` up (SIOCSIFFLAGS, IFF_UP), then keeps the namespace alive until its input closes.
HOLDER = """
import fcntl, socket, struct, sys
fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH22x", b"lo", 1))
print("up", flush=True)
sys.stdin.read()
"""


class Network:
    """Where the system allows no namespace, `isolated` is false and commands run on the machine's own network.

    A port inside is out of the test's own reach: talk to a process there through files or pipes.
    """

    def __init__(self, beside=None):
        """`beside` is a network that this one can later be linked to."""
        self._holder, self._enter = None, []
        unshare, nsenter = shutil.which("unshare"), shutil.which("nsenter")
        if not (unshare and nsenter):
            return
        start = beside.inside(unshare) if beside else [unshare, "--map-root-user"]
        self._holder = subprocess.Popen(
            [*start, "--net", sys.executable, "-c", HOLDER],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={},
        )
        enter = [nsenter, "--target", str(self._holder.pid), "--user", "--net", "--preserve-credentials"]
        if self._holder.stdout.readline() and not subprocess.run([*enter, "true"], capture_output=True).returncode:
            self._enter = enter

    @property
    def isolated(self):
        return bool(self._enter)

    def inside(self, *command):
        """The command line that runs `command` in this network."""
        return [*self._enter, *map(str, command)]

    def link(self, other, ip, addresses):
        """Join the two by a virtual cable, each with the other as its gateway. False if the kernel has none."""
        assert self.isolated and other.isolated
        cable = ["link", "add", "cable", "type", "veth", "peer", "name", "cable", "netns", other._holder.pid]
        if subprocess.run(self.inside(ip, *cable), capture_output=True).returncode:
            return False
        for network, (own, peer) in ((self, addresses), (other, addresses[::-1])):
            steps = f"address add {own}/24 dev cable\nlink set cable up\nroute add default via {peer}\n"
            subprocess.run(network.inside(ip, "-batch", "-"), input=steps, text=True, check=True)
        return True

    def close(self):
        if self._holder:
            self._holder.communicate()
