"""Databases that keep a log of changes, and fleets that follow it.

Ask for `fed_postgres`, or for `fed_database` to run on each kind that has a stream. Their servers
are not those of other tests, since these restart them. `follow` starts nodes.
"""

import contextlib
import json
import threading
import time
from pathlib import Path

import pytest

from .database_servers import PASSWORD, USER, PostgresServer, _serve
from .databases import Postgres
from .process import Process, wait_until


class LogicalServer(PostgresServer):
    def create(self):
        super().create()
        self.execute(f"ALTER ROLE {USER} REPLICATION", "ALTER SYSTEM SET wal_level = logical",
                     "ALTER SYSTEM SET max_slot_wal_keep_size = '1GB'")
        with open(self.data / "pg_hba.conf", "a") as rules:
            rules.write("host replication all 127.0.0.1/32 scram-sha-256\n")
        self.stop()
        self.start()


class FedPostgres(Postgres):
    """Every table is published."""

    def __init__(self, server):
        super().__init__(server)
        self.execute("CREATE PUBLICATION seawall FOR ALL TABLES")

    def close(self):
        self.end_sessions()
        self.execute("SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots")
        self.connection.close()

    def log_whole_rows(self, table):
        self.execute(f"ALTER TABLE {table} REPLICA IDENTITY FULL")

    def lose_position(self):
        """Takes away what a feed would resume from. None may be running."""
        wait_until(lambda: not self.execute("SELECT 1 FROM pg_replication_slots WHERE active"))
        self.execute("SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots")

    def _set(self, name, value):
        self.execute(f"ALTER SYSTEM SET {name} = '{value}'", "SELECT pg_reload_conf()")
        wait_until(lambda: self.execute(f"SHOW {name}") == [(value,)], f"{name} to change")

    @contextlib.contextmanager
    def setting(self, name, value):
        [(old,)] = self.execute(f"SHOW {name}")
        self._set(name, value)
        try:
            yield
        finally:
            self._set(name, old)

    @contextlib.contextmanager
    def absent_standby(self):
        """Commits are logged, but stay invisible until the block ends.

        Yields a function that waits until one is held. Any standby would do, so a feed that passed
        for one would let the commit go.
        """
        held = "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'SyncRep'"
        with self.setting("synchronous_standby_names", "*"):
            self.execute("CHECKPOINT")  # the checkpointer is who makes the setting count
            yield lambda: wait_until(lambda: self.execute(held), "a commit to wait")

    @contextlib.contextmanager
    def slow_standby(self, start_proxy, folder):
        """Each commit becomes visible some milliseconds after it is logged."""
        proxy = start_proxy(self.port)
        proxy.delay = 0.005
        program = Path(self.server.command[0]).with_name("pg_receivewal")
        source = f"host=127.0.0.1 port={proxy.port} user={USER} password={PASSWORD}"
        (folder / "wal").mkdir()
        command = [program, "--synchronous", "--no-loop", "-D", folder / "wal", "-d", source]
        standby = Process(command, folder / "standby.log")
        done = threading.Event()

        def keep_running():  # on its own it would wait 5 s after a restart of the server
            while not done.wait(0.05):
                if not standby.running:
                    with contextlib.suppress(AssertionError):
                        standby.start(lambda: True)
            standby.kill()

        keeper = threading.Thread(target=keep_running)
        keeper.start()
        try:
            with self.setting("synchronous_standby_names", "pg_receivewal"):
                yield
        finally:
            done.set()
            keeper.join()


class Followers:
    """Nodes that share a Redis and an origin with a feed.

    Values are trusted for long, with no double delete, so that no reload hides a lost change.
    """

    def __init__(self, start_node, redis):
        self.start_node = start_node
        self.redis = redis
        self.nodes = []

    def config(self, database, caches=None, alone=False, **origin):
        caches = caches or {"product": {"key": "product:{id}", "table": "product", "value": "name"}}
        self.names = list(caches)
        lasting = {"max_unconfirmed": "10m", "absent_ttl": "10m", "refresh": "off"}
        top = "" if alone else f"redis: {json.dumps(self.redis.url)}\nredis_timeout: 10s\n"
        return top + "threads: 1\n" + database.config(
            {name: {**lasting, **cache} for name, cache in caches.items()},
            **{"feed": True, "double_delete": "0s", "breaker": "off", **origin},
        )

    def __call__(self, database, caches=None, count=2, settled=True, **options):
        config = self.config(database, caches, **options)
        self.nodes += [self.start_node(config) for _ in range(count)]
        if settled:
            self.settle()
        return self

    @property
    def running(self):
        return [node for node in self.nodes if node.running]

    def settle(self, names=None, nodes=None):
        """Waits until each node has confirmed that it has heard of all that is committed now."""
        start = time.monotonic()

        def has_heard(node):
            elapsed_ms = (time.monotonic() - start) * 1000
            info = node.client.info("all")
            return all(
                info[f"cache_{name}"]["feed_confirmed"]
                and info[f"cache_{name}"]["feed_lag_ms"] + 2 < elapsed_ms
                for name in names or self.names
            )

        for node in nodes or self.running:
            wait_until(lambda: has_heard(node), "the feed to be confirmed", timeout=60)

    def leader(self):
        def leaders():
            found = [node for node in self.running if node.metric("feed_leader", origin="db")]
            return len(found) == 1 and found

        return wait_until(leaders, "one leader")[0]

    def total(self, name, cache="product"):
        return sum(node.metric(name, cache) for node in self.running)

    def read(self, *keys):
        """The values, as text, on which all nodes must agree."""
        first, *others = [node.client.mget(keys) for node in self.running]
        assert all(other == first for other in others), (first, others)
        return [value and value.decode() for value in first]

    def heard(self, *keys):
        self.settle()
        return self.read(*keys)


@pytest.fixture(scope="session")
def logical_server():
    yield from _serve(LogicalServer())


@pytest.fixture
def fed_postgres(logical_server):
    database = FedPostgres(logical_server)
    yield database
    database.close()


@pytest.fixture(params=["fed_postgres", "fed_mysql"])
def fed_database(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def follow(redis_server, start_node):
    return Followers(start_node, redis_server)
