"""The checks that are made between faults, and at the end."""

import contextlib
import random
from time import monotonic, sleep

from support.process import wait_until
from support.wire import Error, Wire, encode

from .rig import BRIEF_CONNECTIONS, BRIEF_RATE, BRIEF_TTL_S
from .rows import BRIEF, FAMILIES


def _dial(node):
    return contextlib.closing(Wire(("127.0.0.1", node.port)))


def check_one_load(rig, verdict, number):
    """Judges only a time in which no node lost Redis or failed a query."""
    def figures():
        infos = [node.client.info("seawall") for node in rig.nodes]
        trouble = [(info["origin_db"]["failed_queries"], info["log_gaps"]) for info in infos]
        return (max(info["unconfirmed_ms"] for info in infos) < 700,
                (trouble, [node.log.count("Redis") for node in rig.nodes]))

    was_confirmed, trouble = figures()
    with contextlib.ExitStack() as stack:
        wires = [stack.enter_context(_dial(node)) for node in rig.nodes * 10]
        for wire in wires:
            wire.send(encode("GET", f"herd:{number}"))
        replies = {wire.reply() for wire in wires}
    is_confirmed, trouble_after = figures()
    loads = rig.database.log.count(f"loaded {number}.")
    if replies == {str(number)} and was_confirmed and is_confirmed and trouble == trouble_after:
        verdict.check("one load", loads == 1, lambda: f"{loads} loads")


def check_limits(rig, verdict, seconds):
    """Asks a node for more than the limits allow, and watches from the database's side."""
    with contextlib.closing(rig.database.connect()) as connection:
        cursor = connection.cursor()

        def count_queries():
            cursor.execute("SELECT coalesce(sum(calls), 0) FROM pg_stat_statements"
                           " WHERE userid = 'reader'::regrole AND query ~ 'FROM \\S*brief'")
            return cursor.fetchone()[0]

        began, before = monotonic(), count_queries()
        with _dial(rig.nodes[0]) as wire:
            while monotonic() < began + seconds:
                wire.send(encode("GET", BRIEF.key(random.randrange(BRIEF.count, 1 << 30))))
                sleep(0.005)
        queries, took = count_queries() - before, monotonic() - began
        most = len(rig.nodes) * (BRIEF_RATE * (int(took) + 1) + BRIEF_CONNECTIONS)
        verdict.count("limited queries", queries)
        cursor.execute("SELECT count(*) FROM pg_stat_activity WHERE application_name ~ '^brief'"
                       " GROUP BY application_name")
        sessions = max((count for (count,) in cursor), default=0)
    verdict.check("limits", queries <= most and sessions <= BRIEF_CONNECTIONS,
                  lambda: f"{queries} queries in {took:.1f} s; {sessions} sessions of one node")


def _read_all(wire, keys):
    def attempt():
        reply = wire.call("MGET", *keys)
        is_whole = not isinstance(reply, Error) and Error not in map(type, reply)
        return reply if is_whole else sleep(0.1)

    return wait_until(attempt, "a node to answer without errors", timeout=60)


def check_end(rig, verdict):
    """The traffic has stopped. Each key is read once, with no second chance for a wrong value."""
    for node in rig.nodes:
        wait_until(lambda: node.metric("undelivered_invalidations") == 0, "delivery")
    sleep(BRIEF_TTL_S + 0.1)  # which is longer than max_unconfirmed
    with contextlib.ExitStack() as stack:
        cursor = stack.enter_context(contextlib.closing(rig.database.connect())).cursor()
        wires = [stack.enter_context(_dial(node)) for node in rig.nodes]
        for family in FAMILIES:
            for first in range(0, family.count, 100):
                numbers = range(first, min(first + 100, family.count))
                keys = list(map(family.key, numbers))
                if family.has_origin:
                    cursor.execute(f"SELECT body FROM generate_series({first}, {numbers[-1]}) id"
                                   f" LEFT JOIN {family.name} USING (id) ORDER BY id")
                    rows = [body for (body,) in cursor]
                else:
                    rows = [None if value is None else value.decode()
                            for value in rig.redis.client.mget(keys)]
                for index, wire in enumerate(wires):
                    for key, row, value in zip(keys, rows, _read_all(wire, keys), strict=True):
                        verdict.check("end", value == row, lambda: (
                            f"{key} is {value!r:.40} on node {index}, not {row!r:.40}"))
