"""Ports, child processes and waiting, for every server that a test starts."""

import signal
import socket
import subprocess
import time

_reserved = []


def free_port():
    """A loopback port that the kernel gives nobody else while the tests run.

    A server that sets SO_REUSEADDR can listen on it, again and again.
    """
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    _reserved.append(holder)
    if len(_reserved) > 200:
        _reserved.pop(0).close()
    return holder.getsockname()[1]


def wait_until(condition, what="the condition", timeout=20):
    """Polls until `condition()` is true, and returns what it gave."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.005)
    return result


def accepts(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Process:
    """A child process whose output goes to a file."""

    def __init__(self, command, log_path, **popen_options):
        self.command = [str(word) for word in command]
        self.log_path = log_path
        self.popen_options = popen_options
        self.child = None

    def start(self, ready):
        with open(self.log_path, "ab") as log:
            self.child = subprocess.Popen(
                self.command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, **self.popen_options
            )
        wait_until(lambda: not self.running or ready(), f"{self.command[0]} to start", timeout=60)
        assert self.running, self.log

    @property
    def running(self):
        return self.child is not None and self.child.poll() is None

    @property
    def log(self):
        return self.log_path.read_text(errors="replace")

    def freeze(self):
        self.child.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.child.send_signal(signal.SIGCONT)

    def stop(self, how=signal.SIGTERM):
        """Ends the process and returns its exit status."""
        if how != signal.SIGKILL:
            self.thaw()  # first: a SIGCONT during the leak check at exit hangs it
        self.child.send_signal(how)
        try:
            return self.child.wait(30)
        finally:
            self.child.kill()

    def kill(self):
        self.stop(signal.SIGKILL)
