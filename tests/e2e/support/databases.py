"""A fresh database for each test.

Ask for `sqlite`, `postgres` or `mysql`; for `database`, to run on all three; or for
`server_database`, to run on the two that have a server. The test works as an administrator, and
`url` is that of a user who may only read.
"""

import contextlib
import itertools
import json
import sqlite3
import textwrap

import pytest
import redis

from .database_servers import PASSWORD, USER
from .process import wait_until

_numbers = itertools.count()


def read_all(node, keys):
    """Pipelines a GET of each key. An error takes its key's place among the replies."""
    pipeline = node.client.pipeline(transaction=False)
    for key in keys:
        pipeline.get(key)
    return pipeline.execute(raise_on_error=False)


def eventually(read):
    """Repeats a read until it gives a value and not an error."""
    def attempt():
        with contextlib.suppress(redis.ResponseError):
            return read()
    return wait_until(attempt, "a read to succeed")


class Database:
    def execute(self, *statements):
        """Runs and commits each statement, and returns the rows of the last."""
        cursor = self.connection.cursor()
        for statement in statements:
            cursor.execute(statement)
        return [tuple(row) for row in cursor.fetchall()] if cursor.description else []

    def insert(self, table, rows):
        rows = list(rows)
        marks = "(" + ",".join([self.mark] * len(rows[0])) + ")"
        for start in range(0, len(rows), 2000):
            part = rows[start:start + 2000]
            self.connection.cursor().execute(
                f"INSERT INTO {table} VALUES " + ",".join([marks] * len(part)),
                [value for row in part for value in row],
            )

    def create_products(self, count=10):
        """The table `product`, with rows (1, 'product 1') and so on."""
        self.execute("CREATE TABLE product (id INTEGER PRIMARY KEY, name VARCHAR(100))")
        self.insert("product", ((n, f"product {n}") for n in range(1, count + 1)))

    def config(self, caches=None, **origin):
        """YAML for the origin `db` with the given options, and for `caches` (a dict) on it."""
        caches = caches or {"product": {"key": "product:{id}", "table": "product"}}
        origin = {"url": self.url, "timeout": "20s", **origin}
        lines = "".join(
            f"{name}: {json.dumps({'origin': 'db', 'deadline': '25s', **cache})}\n"
            for name, cache in caches.items()
        )
        return f"origins:\n  db: {json.dumps(origin)}\ncaches:\n" + textwrap.indent(lines, "  ")


class Sqlite(Database):
    kind = "sqlite"
    mark = "?"

    def __init__(self, path):
        self.path = path
        self.url = f"sqlite:{path}"
        self.connection = sqlite3.connect(path, isolation_level=None, timeout=20)
        self.execute("PRAGMA synchronous = OFF")


class ServerDatabase(Database):
    """Can also hold queries, count them, and end the sessions that send them."""

    mark = "%s"

    def __init__(self, server):
        self.server = server
        self.port = server.port
        self.name = f"test{next(_numbers)}"
        self.url = self.url_with()
        server.execute(f"CREATE DATABASE {self.name}")
        self.connection = server.connect(self.name)
        self.execute(self.CREATE_BARRIER)

    def url_with(self, port=None, password=PASSWORD, name=None):
        return f"{self.kind}://{USER}:{password}@127.0.0.1:{port or self.port}/{name or self.name}"

    @contextlib.contextmanager
    def barrier(self):
        """Holds each query that calls `barrier()`, which gives 1, until the block ends.

        Yields a function that waits until so many queries are held. Called in the select list, the
        barrier holds a query that has already read its row.
        """
        self.execute(self.CLOSE_BARRIER)
        try:
            yield lambda count=1: wait_until(lambda: self.held() >= count, "a query at the barrier")
        finally:
            self.execute(self.OPEN_BARRIER)

    def held(self):
        return self.execute(self.COUNT_HELD)[0][0]


class Postgres(ServerDatabase):
    kind = "postgres"
    CREATE_BARRIER = """CREATE FUNCTION barrier() RETURNS int LANGUAGE sql
                        AS 'SELECT 1 FROM pg_advisory_xact_lock_shared(1)'"""
    CLOSE_BARRIER = "SELECT pg_advisory_lock(1)"
    OPEN_BARRIER = "SELECT pg_advisory_unlock(1)"
    COUNT_HELD = """SELECT count(*) FROM pg_stat_activity
                    WHERE wait_event = 'advisory' AND datname = current_database()"""

    def queries(self):
        """How many statements the reader has run, but for those on settings and catalogs."""
        with contextlib.closing(self.server.connect()) as connection:
            cursor = connection.cursor()
            cursor.execute(
                f"""SELECT coalesce(sum(calls), 0) FROM pg_stat_statements, pg_database d
                    WHERE dbid = d.oid AND datname = '{self.name}' AND userid = '{USER}'::regrole
                    AND query !~ '^(SET|DEALLOCATE)|pg_catalog'"""
            )
            return int(cursor.fetchone()[0])

    def rows_scanned(self):
        """A count of rows read with no index. Sessions report theirs as they end."""
        self.end_sessions()
        return self.execute("SELECT sum(seq_tup_read) FROM pg_stat_user_tables")[0][0]

    def end_sessions(self):
        """Ends the reader's sessions, as a restart would."""
        sessions = f"pg_stat_activity WHERE usename = '{USER}'"
        self.execute(f"SELECT pg_terminate_backend(pid, 10000) FROM {sessions}")


class Mysql(ServerDatabase):
    kind = "mysql"
    CREATE_BARRIER = """CREATE FUNCTION barrier() RETURNS int NO SQL
                        RETURN GET_LOCK(DATABASE(), 60) * RELEASE_LOCK(DATABASE())"""
    CLOSE_BARRIER = "SELECT GET_LOCK(DATABASE(), 60)"
    OPEN_BARRIER = "SELECT RELEASE_LOCK(DATABASE())"
    COUNT_HELD = """SELECT count(*) FROM information_schema.processlist
                    WHERE state = 'User lock' AND db = DATABASE()"""

    def __init__(self, server):
        super().__init__(server)
        self.execute("TRUNCATE mysql.general_log", "SET GLOBAL log_output = 'TABLE'",
                     "SET GLOBAL general_log = ON", "SET sql_log_off = ON")

    def queries(self):
        """How many statements the reader has run, but for those on settings and catalogs."""
        return self.execute(
            f"""SELECT count(*) FROM mysql.general_log
                WHERE user_host LIKE '{USER}%' AND command_type IN ('Query', 'Execute')
                AND CONVERT(argument USING latin1) NOT RLIKE '^(SET|SHOW)|information_schema'"""
        )[0][0]

    def rows_scanned(self):
        """A count of rows read by scanning a table or an index."""
        counts = dict(self.execute("SHOW GLOBAL STATUS LIKE 'Handler_read%next'"))
        return sum(map(int, counts.values()))

    def end_sessions(self):
        """Ends the reader's sessions, as a restart would."""
        sessions = f"SELECT id FROM information_schema.processlist WHERE user = '{USER}'"
        for (session,) in self.execute(sessions):
            with contextlib.suppress(self.connection.OperationalError):  # it has ended already
                self.execute(f"KILL {session}")
        wait_until(lambda: not self.execute(sessions), "the sessions to end")


def _lend(database):
    yield database
    database.connection.close()


@pytest.fixture
def sqlite(tmp_path):
    yield from _lend(Sqlite(tmp_path / "shop.db"))


@pytest.fixture
def postgres(postgres_server):
    yield from _lend(Postgres(postgres_server))


@pytest.fixture
def mysql(mysql_server):
    yield from _lend(Mysql(mysql_server))


@pytest.fixture(params=["sqlite", "postgres", "mysql"])
def database(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["postgres", "mysql"])
def server_database(request):
    return request.getfixturevalue(request.param)
