"""Three nodes, their Redis and their PostgreSQL, all on loopback."""

import contextlib
import io
import json
import shutil
from time import monotonic

from support.database_servers import PASSWORD, USER
from support.feeds import LogicalServer
from support.node import Node
from support.proxy import Proxy
from support.redis_servers import RedisServers

from .rows import FAMILIES

# What the nodes are configured with, and so what the checks hold them to.
MEMORY_MB = 32
CLIENT_MEMORY_MB = 16
DEADLINE_S = 2
MAX_UNCONFIRMED_S = 1
BRIEF_TTL_S = 2
BRIEF_RATE = 10
BRIEF_CONNECTIONS = 2


class Span:
    """The latest time in which something was so."""

    def __init__(self):
        self.end = 0

    @contextlib.contextmanager
    def lasting(self):
        self.end = float("inf")
        try:
            yield
        finally:
            self.end = monotonic()

    def reaches(self, moment):
        return self.end >= moment


class Rig:
    """With `sabotage`, the nodes' settings are not those above, and they form no fleet."""

    def __init__(self, stack, folder, sabotage):
        self.sabotage = sabotage
        self.database = LogicalServer()
        stack.callback(shutil.rmtree, self.database.folder)
        stack.callback(lambda: self.database.running and self.database.stop())
        self.database.create()
        self._fill_database()

        servers = RedisServers(folder)
        stack.callback(servers.close)
        self.redis = servers.standalone(maxmemory="128mb", maxmemory_policy="volatile-lru", hz=10,
                                        rdbcompression="no")
        self.redis_loss = Span()

        self.nodes = []
        for index in range(3):
            node = Node(folder / f"node{index}", "")
            node.index = index
            node.link = Proxy(self.redis.port)
            node.stopped, node.frozen = Span(), Span()
            stack.callback(node.link.refuse)
            self.configure(node)
            stack.callback(node.start().kill)
            self.nodes.append(node)

    def _fill_database(self):
        with contextlib.closing(self.database.connect()) as connection:
            cursor = connection.cursor()
            for family in filter(lambda family: family.has_origin, FAMILIES):
                cursor.execute(f"CREATE TABLE {family.name} (id int PRIMARY KEY, body text);"
                               f"ALTER TABLE {family.name} ALTER body SET STORAGE EXTERNAL")
                rows = ((number, family.value(number, 0)) for number in range(family.count))
                lines = "".join(f"{n}\t{body}\n" for n, body in rows if body is not None)
                cursor.copy_from(io.StringIO(lines), family.name)
            cursor.execute("CREATE PUBLICATION seawall FOR TABLE fed; ANALYZE")
            cursor.execute("""CREATE FUNCTION log_load(id bigint) RETURNS bigint LANGUAGE plpgsql AS
                              $$BEGIN RAISE LOG 'loaded %.', id; PERFORM pg_sleep(0.05);
                              RETURN id; END$$""")

    def configure(self, node, variant=0):
        """Variants differ in tuning, and in a cache that comes and goes."""
        factor = 100 if self.sabotage else 1

        def origin(name, **options):
            url = (f"postgres://{USER}:{PASSWORD}@127.0.0.1:{self.database.port}/postgres"
                   f"?application_name={name}{node.index}")
            return {"url": url, "double_delete": "200ms", **options}

        def cache(name, origin="db", **options):
            return {"key": name + ":{id}", "origin": origin, "value": "body",
                    "deadline": f"{DEADLINE_S * factor}s",
                    "max_unconfirmed": f"{MAX_UNCONFIRMED_S * factor}s",
                    **({"params": {"id": "int"}} if "query" in options else {"table": name}),
                    **options}

        caches = {
            "item": cache("item", compress=f"{1 + variant % 3}KB", pin=["item:0"]),
            "slow": cache("slow", query="SELECT body FROM slow, pg_sleep(0.02) WHERE id = {id}"),
            "strict": cache("strict", consistency="strict"),
            "fed": cache("fed", "fed"),
            "brief": cache("brief", "brief", ttl=f"{BRIEF_TTL_S * factor}s", filter="off"),
            "herd": cache("herd", query="SELECT log_load({id}) AS body", deadline="9s",
                          max_unconfirmed="9s"),
            "aside": {"key": "aside:{id}", "mode": "aside",
                      "max_unconfirmed": f"{MAX_UNCONFIRMED_S}s"},
            **({"spare": cache("spare", table="item")} if variant % 2 else {}),
        }
        config = {
            "redis": f"redis://127.0.0.1:{node.link.port}",
            "redis_timeout": "500ms",
            "namespace": f"sw{node.index * self.sabotage}",
            "memory": f"{MEMORY_MB * factor}MB",
            "client_memory": f"{CLIENT_MEMORY_MB}MB",
            "threads": 2,
            "origins": {
                "db": origin("db", timeout=f"{factor}s"),
                "fed": origin("fed", feed=not self.sabotage),
                "brief": origin("brief", rate=f"{BRIEF_RATE * factor}/s",
                                connections=BRIEF_CONNECTIONS * factor),
            },
            "caches": caches,
        }
        node.write_config("".join(f"{name}: {json.dumps(config[name])}\n" for name in config))
