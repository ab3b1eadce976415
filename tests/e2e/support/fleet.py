"""Nodes that share a Redis and a table of products, and what tests do with them."""

import contextlib
import json
import textwrap

import pytest

from .process import wait_until


class Fleet:
    def __init__(self, start_node, database, rows):
        self.start_node = start_node
        self.database = database
        self.ids = range(1, rows + 1)
        self.nodes = []
        database.create_products(rows)

    def config(self, url, redis_timeout="10s", top="", double_delete="0s", timeout="20s", **cache):
        """The timeout is long, so that a busy machine does not pass for a failing Redis."""
        source = {} if "query" in cache else {"table": "product"}
        product = {"key": "product:{id}", "value": "name", "max_unconfirmed": "5m"}
        # The products are trusted for long, so that no reload hides a lost invalidation. The other
        # cache makes the node confirm often, so that tests settle soon.
        other = {"key": "other:{id}", "table": "product", "max_unconfirmed": "100ms"}
        caches = {"product": {**product, **source, **cache}, "other": other}
        return (
            f"redis: {json.dumps(url)}\nredis_timeout: {redis_timeout}\nthreads: 1\n"
            + textwrap.dedent(top + "\n")
            + self.database.config(caches, double_delete=double_delete, timeout=timeout)
        )

    def add(self, url, **options):
        """Starts a node, without waiting for it to find Redis."""
        self.nodes.append(self.start_node(self.config(url, **options)))
        return self.nodes[-1]

    def start(self, url, count=2, **options):
        nodes = [self.add(url, **options) for _ in range(count)]
        self.settle(nodes)
        return nodes

    def settle(self, nodes=None):
        settle(nodes or [node for node in self.nodes if node.running])

    def update(self, name, ids=None):
        """Renames products in the database, and returns their keys."""
        ids = ids or self.ids
        among = ",".join(map(str, ids))
        self.database.execute(f"UPDATE product SET name = '{name}' WHERE id IN ({among})")
        return self.keys(ids)

    def keys(self, ids=None):
        return [f"product:{n}" for n in ids or self.ids]

    def await_metric(self, name, total):
        """Waits until a figure of the products, summed over the nodes, has reached `total`."""
        wait_until(lambda: self.metric(name) >= total, f"{total} {name}")

    def metric(self, name):
        return sum(node.metric(name, "product") for node in self.nodes if node.running)

    def warm(self):
        for node in self.nodes:
            assert None not in node.client.mget(self.keys())

    def assert_fresh(self):
        """Once the fleet has settled, every node has the database's rows."""
        self.settle()
        names = self.database.execute("SELECT name FROM product ORDER BY id")
        for node in self.nodes:
            if node.running:
                assert node.client.mget(self.keys()) == [name.encode() for (name,) in names]


def settle(nodes):
    """Waits until the nodes have delivered everything, and then heard everything."""
    for node in nodes:
        wait_until(lambda: node.metric("undelivered_invalidations") == 0, "delivery", 60)
    # The next two confirmations may have been asked for before now.
    goals = [node.metric("log_confirmations") + 3 for node in nodes]
    for node, goal in zip(nodes, goals):
        wait_until(lambda: node.metric("log_confirmations") >= goal, "confirmation", 60)


def source_of(node, key):
    """The tier that answers a read."""
    fields = node.client.execute_command("SW.GET", key)
    return dict(zip(fields[::2], fields[1::2]))[b"source"].decode()


@contextlib.contextmanager
def frozen(process):
    process.freeze()
    try:
        yield
    finally:
        process.thaw()


def send(node, *command):
    """Sends a command on a connection of its own. Returns a function that gives the reply."""
    connection = node.connect().connection_pool.make_connection()
    connection.send_command(*command)

    def reply():
        try:
            return connection.read_response()
        finally:
            connection.disconnect()

    return reply


@pytest.fixture
def fleet(start_node, sqlite):
    return Fleet(start_node, sqlite, rows=60)


@pytest.fixture
def held_fleet(start_node, postgres):
    """A fleet whose loads a test can hold, after they have read their row."""
    return Fleet(start_node, postgres, rows=3)
