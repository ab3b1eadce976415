"""The faults. Each is a context manager that undoes it. The first node is never ended."""

import contextlib
import os
import random
import signal
from pathlib import Path
from time import sleep

from support.database_servers import USER
from support.fleet import frozen
from support.process import wait_until


class Faults:
    def __init__(self, rig, verdict, seed):
        self.rig, self.verdict = rig, verdict
        self.random = random.Random(seed)
        self.groups = [
            [self.kill_node, self.stop_node, self.freeze_node, self.reload_node],
            [self.kill_redis, self.restore_redis, self.freeze_redis, self.flush_redis],
            [self.cut_link, self.freeze_link, self.refuse_link],
            [self.freeze_database, self.restart_database, self.crash_database, self.end_sessions],
        ]

    def strike(self):
        """Stages a fault, or two of different groups at once, for up to five seconds."""
        groups = self.random.sample(self.groups, self.random.choice([1, 1, 2]))
        seconds = self.random.choice([0.1, 0.5, 1, 2, 3, 5])
        with contextlib.ExitStack() as stack:
            for fault in map(self.random.choice, groups):
                is_fatal = fault in (self.kill_node, self.stop_node)
                node = self.random.choice(self.rig.nodes[is_fatal:])
                place = f" {node.index}" if fault.__name__.endswith(("node", "link")) else ""
                self.verdict.say(f"{fault.__name__.replace('_', ' ')}{place}, {seconds} s")
                self.verdict.count("faults")
                stack.enter_context(contextlib.contextmanager(fault)(node))
            sleep(seconds)

    def end(self, node, how):
        """Ends a node, which must have been running."""
        status = node.stop(signal.SIGUSR1 if self.rig.sabotage else how)
        self.verdict.check("alive", status == (-how if how == signal.SIGKILL else 0),
                           lambda: f"node {node.index} ended with {status}")

    def kill_node(self, node, how=signal.SIGKILL):
        with node.stopped.lasting():
            self.end(node, how)
            yield
            node.start()

    def stop_node(self, node):
        yield from self.kill_node(node, signal.SIGTERM)

    def freeze_node(self, node):
        with node.frozen.lasting(), frozen(node):
            yield

    def reload_node(self, node):
        self.rig.configure(node, self.random.randrange(6))
        node.client.execute_command("SW.RELOAD")
        yield

    def kill_redis(self, _, keeps_dump=False):
        """It comes back empty."""
        redis = self.rig.redis
        dump = redis.folder / "dump.rdb"
        with self.rig.redis_loss.lasting():
            redis.kill()
            if not keeps_dump:
                dump.unlink(missing_ok=True)
            yield
            redis.start()
            wait_until(lambda: not redis.client.info("persistence")["loading"], "Redis to load")

    def restore_redis(self, _):
        """It comes back with what it had a second before it died."""
        self.rig.redis.client.save()
        sleep(1)
        yield from self.kill_redis(_, keeps_dump=True)

    def freeze_redis(self, _):
        with frozen(self.rig.redis):
            yield

    def flush_redis(self, _):
        with self.rig.redis_loss.lasting():
            self.rig.redis.client.flushall()
        yield

    def cut_link(self, node):
        node.link.cut()
        yield

    def freeze_link(self, node):
        node.link.freeze(requests=self.random.random() < 0.5)
        try:
            yield
        finally:
            node.link.thaw()

    def refuse_link(self, node):
        node.link.refuse()
        yield
        node.link.accept()

    def freeze_database(self, _):
        parent = self.rig.database.child.pid
        with frozen(self.rig.database):  # first, so that it neither forks nor reaps
            children = Path(f"/proc/{parent}/task/{parent}/children").read_text().split()
            try:
                _signal_all(children, signal.SIGSTOP)
                yield
            finally:
                _signal_all(children, signal.SIGCONT)

    def restart_database(self, _, how=signal.SIGINT):
        self.rig.database.stop(how)
        try:
            yield
        finally:
            self.rig.database.start()

    def crash_database(self, _):
        yield from self.restart_database(_, signal.SIGQUIT)

    def end_sessions(self, _):
        self.rig.database.execute(
            f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = '{USER}'")
        yield


def _signal_all(pids, number):
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(int(pid), number)
