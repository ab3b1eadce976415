"""Seeded random writes under concurrent reads and faults leave no cached key unlike its row.

SEAWALL_FEED_WRITES sets how many writes a run has, and SEAWALL_SEED its seed.
"""

import contextlib
import os
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import psycopg2
import pymysql
import pytest
import redis

from support.process import wait_until

WRITES = int(os.environ.get("SEAWALL_FEED_WRITES", 2400))
SEED = int(os.environ.get("SEAWALL_SEED", 1))
WRITERS = 4
STAGES = 8
# Few enough to be read often, and enough that a later write seldom hides a lost one.
IDS = range(max(WRITES // STAGES, 100))
DATABASE_ERRORS = psycopg2.Error, pymysql.Error


class Traffic:
    def __init__(self, database, fleet):
        self.database = database
        self.fleet = fleet
        self.written = [0] * WRITERS
        self.recent = [0] * 32  # ids that are being written, which is when a read can do harm

    def statements(self, chance, writer):
        """One write. Each writer has its own ids, so that none waits for another."""
        one, other = (chance.choice(IDS[writer::WRITERS]) for _ in range(2))
        self.recent[chance.randrange(len(self.recent))] = one
        name = chance.getrandbits(48)
        return chance.choice([
            [f"UPDATE product SET name = '{name}' WHERE id = {one}"],
            [f"UPDATE product SET name = '{name}' WHERE id = {one}"],
            [f"DELETE FROM product WHERE id = {one}"],
            [f"DELETE FROM product WHERE id = {one}",
             f"INSERT INTO product VALUES ({one}, '{name}')"],
            [f"DELETE FROM product WHERE id = {other}",
             f"UPDATE product SET id = {other} WHERE id = {one}"],
        ])

    def connect(self):
        with contextlib.suppress(*DATABASE_ERRORS):
            return self.database.server.connect(self.database.name)

    def write(self, writer, goal):
        chance = random.Random(f"{SEED} {writer} {goal}")
        while self.written[writer] < goal:
            connection = wait_until(self.connect, "the database", timeout=60)
            with contextlib.suppress(*DATABASE_ERRORS), contextlib.closing(connection):
                cursor = connection.cursor()
                while self.written[writer] < goal:
                    count = chance.randint(1, 8)
                    work = [line for _ in range(count) for line in self.statements(chance, writer)]
                    commits = chance.random() < 0.95
                    for statement in ["BEGIN", *work, "COMMIT" if commits else "ROLLBACK"]:
                        cursor.execute(statement)
                    self.written[writer] += count * commits

    def read(self, done):
        chance = random.Random(SEED)
        while not done.is_set():
            ids = self.recent + chance.sample(IDS, 20)
            with contextlib.suppress(redis.RedisError):  # its node or the database may be down
                chance.choice(self.fleet.nodes).client.mget([f"product:{n}" for n in ids])

    def stage(self, number, fault):
        """A share of the writes, with a fault in the middle of them."""
        share = WRITES // STAGES // WRITERS
        done = threading.Event()
        with ThreadPoolExecutor(WRITERS + 1) as pool:
            reader = pool.submit(self.read, done)
            try:
                writers = [pool.submit(self.write, n, share * (number + 1)) for n in range(WRITERS)]
                wait_until(lambda: self.written[0] >= share * (number + 0.3), "writes", timeout=600)
                fault()
                for writer in writers:
                    writer.result()
            finally:
                done.set()
            reader.result()

    def assert_fresh(self):
        with contextlib.closing(self.connect()) as connection:
            cursor = connection.cursor()
            cursor.execute("SELECT id, name FROM product")
            rows = dict(cursor.fetchall())
        assert self.fleet.heard(*(f"product:{n}" for n in IDS)) == [rows.get(n) for n in IDS]


@pytest.mark.parametrize("standby", ["no standby", "slow standby"])
def test_every_key_ends_equal_to_its_row(fed_database, follow, start_proxy, tmp_path, standby):
    db = fed_database
    db.create_products(len(IDS) // 2)
    proxy = start_proxy(db.port)
    fleet = follow(db, count=3, feed=db.url_with(port=proxy.port))

    def kill_leader():
        node = fleet.leader()
        node.kill()
        node.start()

    def restart_database():
        db.server.stop()
        db.server.start()
        db.connection = db.server.connect(db.name)

    # A restart may clear the caches, so each stage is judged on its own.
    faults = {1: kill_leader, 3: proxy.cut, 5: restart_database}
    traffic = Traffic(db, fleet)
    slow = standby == "slow standby"
    with db.slow_standby(start_proxy, tmp_path) if slow else contextlib.nullcontext():
        for number in range(STAGES):
            traffic.stage(number, faults.get(number, lambda: None))
            traffic.assert_fresh()
    print(f"seed {SEED}: {sum(traffic.written)} writes, {fleet.total('feed_invalidations')} keys "
          f"and {fleet.total('feed_clears')} clears on the nodes that were not killed")
    assert fleet.total("feed_invalidations") > WRITES // STAGES
