"""Real PostgreSQL and MariaDB servers on loopback, one of each for the whole test session.

SEAWALL_MYSQLD and SEAWALL_POSTGRES name other server programs, such as MySQL's mysqld.
"""

import contextlib
import os
import pwd
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import psycopg2
import pymysql
import pytest

from .process import Process, free_port

USER = "reader"
PASSWORD = "s3cret-pw"


class Server(Process):
    """Its clock is far from UTC and its output settings are odd, so that relying on them shows."""

    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="seawall-"))
        self.data = self.folder / "data"
        self.port = free_port()
        options = {"cwd": self.folder}
        if os.geteuid() == 0:  # neither server runs as root
            nobody = pwd.getpwnam("nobody")
            os.chown(self.folder, nobody.pw_uid, nobody.pw_gid)
            options.update(user=nobody.pw_uid, group=nobody.pw_gid, extra_groups=[])
        super().__init__([], self.folder / "log", **options)

    def run(self, *command):
        done = subprocess.run(command, capture_output=True, text=True, **self.popen_options)
        assert done.returncode == 0, done.stdout + done.stderr

    def start(self):
        super().start(self._answers)

    def _answers(self):
        with contextlib.suppress(psycopg2.OperationalError, pymysql.OperationalError):
            self.connect().close()
            return True

    def execute(self, *statements):
        with contextlib.closing(self.connect()) as connection:
            for statement in statements:
                connection.cursor().execute(statement)


class PostgresServer(Server):
    ABORT = signal.SIGQUIT  # which ends its children too

    def create(self):
        installed = Path("/usr/lib/postgresql").glob("*/bin/postgres")
        program = Path(
            os.environ.get("SEAWALL_POSTGRES") or max(installed, key=lambda p: float(p.parts[-3]))
        )
        self.run(program.with_name("initdb"), "-D", self.data, "--no-sync", "--username=admin",
                 "--encoding=UTF8", "--locale=C.UTF-8", "--auth=trust")
        (self.data / "pg_hba.conf").write_text(
            "local all admin trust\n"
            "local all all scram-sha-256\n"
            "host all all 127.0.0.1/32 scram-sha-256\n"
        )
        settings = {
            "listen_addresses": "127.0.0.1",
            "port": self.port,
            "unix_socket_directories": self.folder,
            "fsync": "off",
            "shared_preload_libraries": "pg_stat_statements",
            "timezone": "Asia/Kathmandu",
            "datestyle": "SQL,DMY",
            "bytea_output": "escape",
            "extra_float_digits": 0,
        }
        self.command = [program, "-D", self.data, *(f"--{k}={v}" for k, v in settings.items())]
        self.start()
        self.execute(
            f"CREATE ROLE {USER} LOGIN PASSWORD '{PASSWORD}' IN ROLE pg_read_all_data",
            "CREATE EXTENSION pg_stat_statements",
        )

    def connect(self, database="postgres"):
        connection = psycopg2.connect(
            host=str(self.folder), port=self.port, user="admin", dbname=database
        )
        connection.autocommit = True
        return connection

    def stop(self, how=signal.SIGINT):
        return super().stop(how)


class MysqlServer(Server):
    options = []

    ABORT = signal.SIGKILL

    def create(self):
        program = Path(os.environ.get("SEAWALL_MYSQLD", "/usr/sbin/mariadbd"))
        self.is_mariadb = b"MariaDB" in subprocess.check_output([program, "--version"])
        self.socket = self.folder / "socket"
        common = ["--no-defaults", f"--datadir={self.data}", "--loose-innodb-log-file-size=8M",
                  "--innodb-flush-log-at-trx-commit=0",
                  f"--tmpdir={self.folder}"]  # a starting server empties this of others' tables
        common += [option for option in self.options if "lower-case" in option]  # fixed at creation
        if self.is_mariadb:
            self.run("mariadb-install-db", *common, "--skip-test-db",
                     "--auth-root-authentication-method=normal")
        else:
            common += ["--mysqlx=OFF", "--skip-log-bin"]
            self.run(program, *common, "--initialize-insecure")
        self.command = [
            program, *common, "--bind-address=127.0.0.1", f"--port={self.port}",
            f"--socket={self.socket}", "--default-time-zone=+05:45", "--autocommit=0",
            "--character-set-server=utf8mb4", "--max-allowed-packet=64M", *self.options,
        ]
        self.start()
        self.execute(
            f"CREATE USER {USER}@'%' IDENTIFIED BY '{PASSWORD}'",
            f"GRANT SELECT, EXECUTE ON *.* TO {USER}@'%'",
        )

    def connect(self, database=None):
        return pymysql.connect(
            unix_socket=str(self.socket), user="root", database=database, autocommit=True,
            charset="utf8mb4",
            init_command="SET autocommit = 1",  # MySQL's greeting says that it is on already
        )


def _serve(server):
    try:
        server.create()
        yield server
    finally:
        if server.running:
            server.stop(server.ABORT)
        shutil.rmtree(server.folder)


@pytest.fixture(scope="session")
def postgres_server():
    yield from _serve(PostgresServer())


@pytest.fixture(scope="session")
def mysql_server():
    yield from _serve(MysqlServer())
