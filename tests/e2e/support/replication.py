"""A real primary and its streaming replica, of PostgreSQL and of MariaDB or MySQL."""

import contextlib

import pytest

from .database_servers import MysqlServer, PostgresServer, _serve
from .databases import Mysql, Postgres
from .process import wait_until


class PostgresStandby(PostgresServer):
    def __init__(self, primary):
        super().__init__()
        self.primary = primary

    def create(self):
        primary = self.primary
        with open(primary.data / "pg_hba.conf", "a") as rules:
            rules.write("local replication admin trust\n")
        primary.execute("SELECT pg_reload_conf()")
        self.run(primary.command[0].with_name("pg_basebackup"), "-D", self.data, "-R", "--no-sync",
                 "--checkpoint=fast", "-h", primary.folder, "-p", str(primary.port), "-U", "admin")
        self.command = [*primary.command, "-D", self.data, f"--port={self.port}",
                        f"--unix_socket_directories={self.folder}",
                        "--wal_retrieve_retry_interval=20ms"]
        self.start()

    def pause(self):
        self.execute("SELECT pg_wal_replay_pause()")

    def disconnect(self):
        self.follow("")

    def resume(self):
        self.execute("SELECT pg_wal_replay_resume()")
        self.follow(f"host={self.primary.folder} port={self.primary.port} user=admin")

    def follow(self, source):
        self.execute(f"ALTER SYSTEM SET primary_conninfo = '{source}'", "SELECT pg_reload_conf()")
        with contextlib.closing(self.connect()) as connection:
            cursor = connection.cursor()
            wait_until(lambda: cursor.execute("SELECT count(*) FROM pg_stat_wal_receiver")
                       or cursor.fetchone()[0] == bool(source))


class LoggingMysql(MysqlServer):
    def __init__(self, primary=None):
        super().__init__()
        self.primary = primary

    def start(self):
        self.command += ["--log-bin=binlog", "--sync-binlog=0", f"--server-id={self.port}"]
        if not self.is_mariadb:
            self.command += ["--gtid-mode=ON", "--enforce-gtid-consistency=ON"]
        super().start()

    def create(self):
        super().create()
        if not self.primary:
            self.execute("CREATE USER copier", "GRANT REPLICATION SLAVE ON *.* TO copier")
        self.execute("RESET MASTER" if self.is_mariadb else "RESET BINARY LOGS AND GTIDS")
        if self.primary:
            change = (
                "MASTER TO MASTER_HOST='127.0.0.1', MASTER_PORT={}, MASTER_USER='copier',"
                " MASTER_USE_GTID=slave_pos" if self.is_mariadb else
                "REPLICATION SOURCE TO SOURCE_HOST='127.0.0.1', SOURCE_PORT={},"
                " SOURCE_USER='copier', SOURCE_AUTO_POSITION=1"
            )
            self.execute("CHANGE " + change.format(self.primary.port), "START REPLICA")

    def pause(self):
        self.execute("STOP REPLICA SQL_THREAD")

    def disconnect(self):
        self.execute("STOP REPLICA IO_THREAD")

    def resume(self):
        self.execute("START REPLICA")


serving = contextlib.contextmanager(_serve)


@pytest.fixture(scope="module")
def postgres_replica():
    with serving(PostgresServer()) as primary, serving(PostgresStandby(primary)) as replica:
        yield replica


@pytest.fixture(scope="module")
def mysql_replica():
    with serving(LoggingMysql()) as primary, serving(LoggingMysql(primary)) as replica:
        yield replica


@pytest.fixture(params=["postgres", "mysql"])
def replicated(request):
    """A database with ten products, which have reached the server that is its `replica`."""
    replica = request.getfixturevalue(f"{request.param}_replica")
    database = {"postgres": Postgres, "mysql": Mysql}[request.param](replica.primary)
    database.replica = replica
    database.create_products()

    def has_arrived():
        with contextlib.suppress(database.connection.Error):
            with contextlib.closing(replica.connect(database.name)) as connection:
                cursor = connection.cursor()
                cursor.execute("SELECT * FROM product")
                return cursor.fetchall()

    wait_until(has_arrived, "the replica")
    yield database
    replica.resume()
    database.connection.close()
