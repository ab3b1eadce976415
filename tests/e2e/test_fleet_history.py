"""Checks a history of concurrent writes and strict reads on three nodes.

Each row has one writer, who counts its version up, commits, and deletes the key. A read must give a
version no older than the last whose delete had returned before the read began, and no newer than
the last that had been begun when it ended. SEAWALL_HISTORY_OPERATIONS sets the length.
"""

import os
import random
import sqlite3
from concurrent.futures import ThreadPoolExecutor, wait

import pytest
import redis

OPERATIONS = int(os.environ.get("SEAWALL_HISTORY_OPERATIONS", 10_000))
ROWS, WRITERS, READERS, PIPELINE = 8, 2, 4, 16


class History:
    def __init__(self, fleet):
        self.fleet = fleet
        self.begun = dict.fromkeys(range(1, ROWS + 1), 0)
        self.deleted = dict(self.begun)
        self.reading = True

    def write(self, writer):
        chance = random.Random(writer)
        clients = [node.connect() for node in self.fleet.nodes]
        database = sqlite3.connect(self.fleet.database.path, isolation_level=None, timeout=60)
        database.execute("PRAGMA synchronous = OFF")
        while self.reading:
            n = chance.randrange(1 + writer, ROWS + 1, WRITERS)
            self.begun[n] += 1
            database.execute("UPDATE product SET name = ? WHERE id = ?", (self.begun[n], n))
            try:
                chance.choice(clients).delete(f"product:{n}")
                self.deleted[n] = self.begun[n]
            except redis.ResponseError as error:
                assert str(error).startswith("UNAVAILABLE")
        database.close()

    def read(self, reader):
        chance = random.Random(-1 - reader)
        clients = [node.connect() for node in self.fleet.nodes]
        for _ in range(OPERATIONS // (READERS * PIPELINE) + 1):
            ids = chance.choices(list(self.begun), k=PIPELINE)
            pipeline = chance.choice(clients).pipeline(transaction=False)
            for n in ids:
                pipeline.get(f"product:{n}")
            oldest = dict(self.deleted)
            for n, version in zip(ids, pipeline.execute()):
                assert oldest[n] <= int(version) <= self.begun[n]


def disturb(server, chance):
    chance.choice([
        server.client.flushall,
        server.client.script_flush,
        lambda: server.call("CLIENT", "KILL", "TYPE", "normal"),
    ])()


@pytest.mark.parametrize("disturbed", [False, True], ids=["calm", "disturbed"])
def test_no_strict_read_is_stale(fleet, redis_server, disturbed):
    fleet.database.execute("PRAGMA journal_mode = WAL")
    fleet.update("0")
    fleet.start(redis_server.url, 3, consistency="strict")
    history, chance = History(fleet), random.Random(0)
    with ThreadPoolExecutor(WRITERS + READERS) as pool:
        writers = [pool.submit(history.write, n) for n in range(WRITERS)]
        readers = [pool.submit(history.read, n) for n in range(READERS)]
        try:
            while wait(readers, timeout=0.2).not_done:
                if disturbed:
                    disturb(redis_server, chance)
        finally:
            history.reading = False
    for work in writers + readers:
        work.result()
    assert all(history.deleted.values()) and fleet.metric("redis_hits") > 0
