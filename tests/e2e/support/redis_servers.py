"""Throwaway Redis servers on loopback: alone, behind Sentinels, or as a cluster.

SEAWALL_REDIS_SERVER names another program than `redis-server`, such as Valkey's.
"""

import itertools
import os
import subprocess

import pytest
import redis

from .process import Process, accepts, free_port, wait_until

PROGRAM = os.environ.get("SEAWALL_REDIS_SERVER", "redis-server")
SLOTS = 16384
DATA_OPTIONS = {
    "save": '""',
    "enable_debug_command": "local",
    "repl_diskless_sync_delay": 0,
    "repl_diskless_load": "swapdb",
    "shutdown_timeout": 0,
    "hz": 100,
}


class Server(Process):
    """One process. Its options are those of redis.conf, with `_` for `-`."""

    def __init__(self, folder, options, arguments=(), certificates=None):
        folder.mkdir()
        self.folder = folder
        self.port = free_port()
        options = {"bind": "127.0.0.1", "port": self.port, "dir": folder, **options}
        if certificates:
            self.tls_port = free_port()
            options = {"tls_port": self.tls_port, **certificates.server_options, **options}
        lines = [
            f"{name.replace('_', '-')} {value}\n"
            for name, values in options.items()
            for value in (values if isinstance(values, list) else [values])
        ]
        (folder / "redis.conf").write_text("".join(lines))
        super().__init__([PROGRAM, folder / "redis.conf", *arguments], folder / "log")
        self.address = f"127.0.0.1:{self.port}"
        self.url = f"redis://{self.address}"
        self.client = redis.Redis(
            "127.0.0.1", self.port, password=options.get("requirepass"), socket_timeout=30
        )

    def start(self):
        super().start(lambda: accepts(self.port))
        return self

    def call(self, *words):
        """Sends a command, and returns its reply as Redis gave it."""
        connection = self.client.connection_pool.get_connection(words[0])
        try:
            connection.send_command(*words)
            return connection.read_response()
        finally:
            self.client.connection_pool.release(connection)

    def await_copy_of(self, primary):
        """Waits until this replica has everything that `primary` has now."""
        offset = primary.client.info("replication")["master_repl_offset"]

        def has_caught_up():
            info = self.client.info("replication")
            return (
                info.get("master_port") == primary.port
                and info["master_link_status"] == "up"
                and info["master_repl_offset"] >= offset
            )

        wait_until(has_caught_up, "a replica to catch up", timeout=60)


class Sentinels:
    """A primary, its replica and the Sentinels that watch them."""

    def __init__(self, servers, count, password=None):
        self.primary = servers.standalone()
        self.replica = servers.standalone(replicaof=f"127.0.0.1 {self.primary.port}")
        self.replica.await_copy_of(self.primary)
        watch = [
            f"monitor shop 127.0.0.1 {self.primary.port} {count // 2 + 1}",
            "down-after-milliseconds shop 1000",
            "failover-timeout shop 2000",
        ]
        options = {"sentinel": watch, **({"requirepass": password} if password else {})}
        self.sentinels = [servers.start(options, ["--sentinel"]) for _ in range(count)]
        self.url = f"redis+sentinel://{','.join(s.address for s in self.sentinels)}/shop"

    def fail_over(self):
        """Has the first Sentinel promote the replica, whether or not the primary is alive."""

        def ask(what):
            return self.sentinels[0].call("SENTINEL", what, "shop")

        def has_begun():
            try:
                return ask("FAILOVER")
            except redis.ResponseError as error:
                return str(error).startswith("INPROG")

        wait_until(has_begun, "the Sentinel to find the replica")
        promoted = [b"127.0.0.1", b"%d" % self.replica.port]
        wait_until(lambda: ask("GET-MASTER-ADDR-BY-NAME") == promoted, "the promotion", timeout=60)
        self.primary, self.replica = self.replica, self.primary


class Cluster:
    """Primaries with equal ranges of slots. `replicas` maps some of them to a replica."""

    def __init__(self, servers, shards, replicated):
        self.primaries = [self._start(servers) for _ in range(shards)]
        self.replicas = {self.primaries[i]: self._start(servers) for i in replicated}
        members = [*self.primaries, *self.replicas.values()]
        for i, member in enumerate(members):
            member.call("CLUSTER", "SET-CONFIG-EPOCH", i + 1)
        for i, primary in enumerate(self.primaries):
            first, end = i * SLOTS // shards, (i + 1) * SLOTS // shards
            primary.call("CLUSTER", "ADDSLOTSRANGE", first, end - 1)
        for one, other in itertools.combinations(members, 2):
            one.call("CLUSTER", "MEET", "127.0.0.1", other.port, other.bus_port)
        for primary, replica in self.replicas.items():
            wait_until(lambda: primary.id in replica.call("CLUSTER", "NODES"), "a handshake")
            replica.call("CLUSTER", "REPLICATE", primary.id)
        for primary, replica in self.replicas.items():
            replica.await_copy_of(primary)
        wait_until(lambda: all(map(self._is_formed, members)), "the cluster to form", timeout=60)
        self.url = self.primaries[0].url

    @staticmethod
    def _start(servers):
        bus_port = free_port()
        server = servers.standalone(
            cluster_enabled="yes",
            cluster_port=bus_port,
            cluster_node_timeout=2000,
            cluster_require_full_coverage="no",
            cluster_allow_replica_migration="no",
            cluster_replica_no_failover="yes",  # the tests say when
        )
        server.bus_port, server.id = bus_port, server.call("CLUSTER", "MYID")
        return server

    def _is_formed(self, member):
        info = member.call("CLUSTER", "INFO")
        return (
            b"cluster_state:ok" in info
            and b"cluster_slots_assigned:%d" % SLOTS in info
            and member.call("CLUSTER", "NODES").count(b"slave") == len(self.replicas)
        )

    def slot_of(self, key):
        return redis.crc.key_slot(key.encode())

    def owner_of(self, key):
        """The primary that had the key's slot at the start, or its successor."""
        return self.primaries[((self.slot_of(key) + 1) * len(self.primaries) - 1) // SLOTS]

    def fail_over(self, primary):
        """Promotes a primary's replica at once, with whatever it has."""
        replica = self.replicas.pop(primary)
        replica.call("CLUSTER", "FAILOVER", "TAKEOVER")
        self.primaries[self.primaries.index(primary)] = replica
        self.replicas[replica] = primary

    def begin_migration(self, slot, source, target):
        target.call("CLUSTER", "SETSLOT", slot, "IMPORTING", source.id)
        source.call("CLUSTER", "SETSLOT", slot, "MIGRATING", target.id)

    def move_keys(self, slot, source, target):
        while keys := source.call("CLUSTER", "GETKEYSINSLOT", slot, 100):
            source.call("MIGRATE", "127.0.0.1", target.port, "", 0, 10000, "REPLACE", "KEYS", *keys)

    def end_migration(self, slot, source, target):
        self.move_keys(slot, source, target)
        for server in (target, source):
            server.call("CLUSTER", "SETSLOT", slot, "NODE", target.id)

    def migrate(self, slot, source, target):
        self.begin_migration(slot, source, target)
        self.end_migration(slot, source, target)


class Certificates:
    """An authority, and a certificate for `localhost` that serves both servers and clients."""

    def __init__(self, folder):
        self.authority, self.certificate, self.key = (
            folder / name for name in ("ca.pem", "cert.pem", "key.pem")
        )
        new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2".split()
        for arguments in (
            "-subj /CN=authority -keyout ca.key -out ca.pem",
            "-subj /CN=localhost -keyout key.pem -out cert.pem -CA ca.pem -CAkey ca.key"
            " -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE",
        ):
            subprocess.run(new + arguments.split(), cwd=folder, check=True, capture_output=True)
        self.server_options = {
            "tls_ca_cert_file": self.authority,
            "tls_cert_file": self.certificate,
            "tls_key_file": self.key,
        }
        self.url_options = f"cacert={self.authority}&cert={self.certificate}&key={self.key}"


class RedisServers:
    def __init__(self, folder):
        self.folder = folder
        self.started = []

    def start(self, options, arguments=(), certificates=None):
        folder = self.folder / f"redis{len(self.started)}"
        self.started.append(Server(folder, options, arguments, certificates))
        return self.started[-1].start()

    def standalone(self, certificates=None, **options):
        """With `certificates`, it also has a `tls_port`."""
        return self.start({**DATA_OPTIONS, **options}, certificates=certificates)

    def sentinels(self, count=1, password=None):
        return Sentinels(self, count, password)

    def cluster(self, shards=3, replicated=()):
        """`replicated` numbers the shards that have a replica."""
        return Cluster(self, shards, replicated)

    def close(self):
        for server in self.started:
            server.kill()


@pytest.fixture
def redis_servers(tmp_path):
    servers = RedisServers(tmp_path)
    yield servers
    servers.close()


@pytest.fixture
def redis_server(redis_servers):
    return redis_servers.standalone()


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    return Certificates(tmp_path_factory.mktemp("certificates"))
