"""MariaDB, or the MySQL that SEAWALL_MYSQLD names, with a binlog. Ask for `fed_mysql`."""

import contextlib
import os
import socket
import struct
import threading
import time

import pytest

from .database_servers import USER, MysqlServer, _serve
from .databases import Mysql, ServerDatabase
from .process import wait_until


class BinlogServer(MysqlServer):
    def __init__(self, *options):
        super().__init__()
        self.options = ["--log-bin=binlog", "--binlog-format=ROW", "--sync-binlog=0",
                        "--server-id=1", *options]
        if "SEAWALL_MYSQLD" in os.environ:
            self.options.append("--plugin-load-add=semisync_source.so")

    def create(self):
        super().create()
        self.execute(f"GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO {USER}@'%'")


def _acknowledge_slowly(connection, file, offset):
    """Plays a semi-synchronous replica until its socket is shut down."""
    def send(payload):
        connection._sock.sendall(struct.pack("<I", len(payload)) + payload)

    send(struct.pack("<BIHI", 0x12, offset, 0, 77) + file)
    with contextlib.suppress(OSError, struct.error):
        while True:
            [header] = struct.unpack("<I", connection._rfile.read(4))
            packet = connection._rfile.read(header & 0xFFFFFF)
            wants_reply, end = struct.unpack_from("<2xB13xI", packet)
            if wants_reply:
                time.sleep(0.005)
                send(struct.pack("<BQ", 0xEF, end) + file)


class FedMysql(Mysql):
    def __init__(self, server):
        ServerDatabase.__init__(self, server)  # without the log of queries, which is slow
        self.is_mariadb = server.is_mariadb

    def close(self):
        self.connection.close()

    def log_whole_rows(self, table):
        """They are by default."""

    def binlog_end(self):
        return self.execute("SHOW BINARY LOGS")[-1][:2]

    def lose_position(self):
        """Purges all that is in the binlog."""
        self.execute("FLUSH BINARY LOGS")

        def purge():  # a file is kept until the engine has its commits
            self.execute(f"PURGE BINARY LOGS TO '{self.binlog_end()[0]}'")
            return len(self.execute("SHOW BINARY LOGS")) == 1

        self.execute("FLUSH NO_WRITE_TO_BINLOG ENGINE LOGS")
        wait_until(purge, "the binlog to be purged")

    @contextlib.contextmanager
    def setting(self, name, value):
        [(old,)] = self.execute(f"SELECT @@GLOBAL.{name}")
        self.execute(f"SET GLOBAL {name} = {value!r}")
        try:
            yield
        finally:
            self.execute(f"SET GLOBAL {name} = {old!r}")

    @contextlib.contextmanager
    def absent_standby(self):
        """Commits are logged, but stay invisible until the block ends.

        Yields a function that waits until one is held.
        """
        prefix = "rpl_semi_sync_master" if self.is_mariadb else "rpl_semi_sync_source"
        held = "SELECT 1 FROM information_schema.processlist WHERE state LIKE '%semi-sync ACK%'"
        with self.setting(f"{prefix}_wait_point", "AFTER_SYNC"), \
                self.setting(f"{prefix}_timeout", 600000), self.setting(f"{prefix}_enabled", 1):
            with contextlib.ExitStack() as self._replicas:
                try:
                    yield lambda: wait_until(lambda: self.execute(held), "a commit to wait")
                finally:
                    self._start_replica()
                    wait_until(lambda: not self.execute(held), "the commits to be let go")

    def _start_replica(self):
        file, _ = self.binlog_end()
        connection = self.server.connect()
        connection.cursor().execute(
            """SET @rpl_semi_sync_slave = 1, @rpl_semi_sync_replica = 1,
               @master_binlog_checksum = 'CRC32', @mariadb_slave_capability = 4""")
        thread = threading.Thread(target=_acknowledge_slowly, args=[connection, file.encode(), 4])
        thread.start()
        self._replicas.callback(connection._force_close)
        self._replicas.callback(thread.join)
        self._replicas.callback(connection._sock.shutdown, socket.SHUT_RDWR)

    @contextlib.contextmanager
    def slow_standby(self, start_proxy, folder):
        """Each commit becomes visible some milliseconds after it is logged."""
        with self.absent_standby():
            self._start_replica()
            yield


@pytest.fixture(scope="session")
def binlog_server():
    yield from _serve(BinlogServer())


@pytest.fixture
def fed_mysql(binlog_server):
    database = FedMysql(binlog_server)
    yield database
    database.close()


@pytest.fixture
def start_binlog_server():
    """Starts further servers, each with the given options."""
    with contextlib.ExitStack() as stack:
        yield lambda *options: stack.enter_context(
            contextlib.contextmanager(_serve)(BinlogServer(*options)))
