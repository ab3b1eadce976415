"""Readers and writers, each on a thread and at a pace of its own."""

import contextlib
import http.client
import random
from time import monotonic, sleep

import psycopg2
from support.wire import Error, Wire, encode

from .rig import DEADLINE_S
from .rows import ASIDE, BRIEF, FAMILIES, FED, ITEM, PLAIN, SLOW, STRICT

READERS, READER_PAUSE_S = 9, 0.04
WRITERS, WRITER_PAUSE_S = 3, 0.02
PASSTHROUGH_TIMEOUT_S = 6
LATENESS_S = 2  # that a busy machine may add, the soak's own threads included
REFUSALS = ("UNAVAILABLE", "OVERLOADED", "LOADING")
LOST = (OSError, AssertionError, ValueError, http.client.HTTPException)  # as a connection ends


class Client:
    def __init__(self, ledger, seed):
        self.ledger, self.verdict, self.rig = ledger, ledger.verdict, ledger.rig
        self.random = random.Random(seed)
        self.wires = {}

    def hang_up(self, node):
        if node in self.wires:
            self.wires.pop(node)[0].close()

    def exchange(self, node, family, opened, talk):
        """What `talk()` gives, or None if the connection that was `opened` then is lost."""
        began = monotonic()
        try:
            result = talk()
        except LOST as error:
            self.hang_up(node)
            cause = f"node {node.index}, {family.name}: {error!r}"
            self.verdict.check("answer", node.stopped.reaches(opened), lambda: cause)
            return None
        took = monotonic() - began
        limit = LATENESS_S + (DEADLINE_S if family.has_origin else PASSTHROUGH_TIMEOUT_S)
        self.verdict.check("answer", took < limit or node.frozen.reaches(began),
                           lambda: f"node {node.index} took {took:.1f} s over {family.name}")
        return result

    def send(self, node, family, commands):
        """Pipelines commands and returns their replies, or None."""
        opened = self.wires[node][1] if node in self.wires else monotonic()

        def talk():
            if node not in self.wires:
                self.wires[node] = Wire(("127.0.0.1", node.port)), opened
            wire, mark = self.wires[node][0], str(self.random.random())
            wire.send(b"".join(encode(*words) for words in [*commands, ("PING", mark)]))
            *replies, last = wire.replies(len(commands) + 1)
            assert last == mark, "the replies are out of step"
            return replies

        return self.exchange(node, family, opened, talk)

    def is_refusal(self, reply):
        if isinstance(reply, Error):
            self.verdict.count("refusals")
            self.verdict.check("answer", reply.startswith(REFUSALS), lambda: reply)
        return isinstance(reply, Error)

    def pick(self, family):
        """Half of the picks are of a few hot keys."""
        return self.random.randrange(family.count if self.random.random() < 0.5 else 30)


class Reader(Client):
    def step(self):
        node = self.random.choice(self.rig.nodes)
        act = self.random.choices(
            [self.get, self.get_marked, self.sweep, self.probe, self.fetch, self.vanish],
            [35, 30, 20, 3, 10, 2])[0]
        act(node)
        if self.random.random() < 0.05:
            self.hang_up(node)
        return READER_PAUSE_S

    def get(self, node):
        family = self.random.choice(FAMILIES)
        numbers = [self.pick(family) for _ in range(self.random.randint(1, 8))]
        read = self.ledger.begin_read(node)
        replies = self.send(node, family, [("GET", family.key(n)) for n in numbers])
        for number, reply in zip(numbers, replies or ()):
            if not self.is_refusal(reply):
                self.ledger.judge(family, number, read, reply)

    def get_marked(self, node):
        family = self.random.choice([ITEM, SLOW, STRICT, FED, BRIEF])
        number, read = self.pick(family), self.ledger.begin_read(node)
        for reply in self.send(node, family, [("SW.GET", family.key(number))]) or ():
            if not self.is_refusal(reply):
                fields = dict(zip(reply[::2], reply[1::2]))
                self.ledger.judge(family, number, read, fields["value"], not fields["stale"])

    def get_many(self, node, family, numbers):
        read = self.ledger.begin_read(node)
        for reply in self.send(node, family, [("MGET", *map(family.key, numbers))]) or ():
            if not self.is_refusal(reply):
                for number, value in zip(numbers, reply, strict=True):
                    if not self.is_refusal(value):
                        self.ledger.judge(family, number, read, value)

    def sweep(self, node):
        self.get_many(node, ITEM, self.random.sample(range(ITEM.count), 100))

    def probe(self, node):
        """Asks for rows that have never existed."""
        family = self.random.choice([ITEM, FED])
        self.get_many(node, family, self.random.sample(range(family.count, 1 << 30), 100))

    def fetch(self, node):
        family = self.random.choice([ITEM, STRICT, FED])
        number, read = self.pick(family), self.ledger.begin_read(node)

        def talk():
            connection = http.client.HTTPConnection("127.0.0.1", node.http_port, timeout=60)
            with contextlib.closing(connection):
                connection.request("GET", f"/v1/keys/{family.key(number)}")
                response = connection.getresponse()
                assert response.status in (200, 404, 429, 503), response.status
                return response, response.read().decode()

        response, body = self.exchange(node, family, read.began, talk) or (None, None)
        if response and response.status in (200, 404):
            self.ledger.judge(family, number, read, body if response.status == 200 else None,
                              "stale" not in response.getheader("Cache-Status", "stale"))

    def vanish(self, node):
        """Leaves in the middle of a request, with others unanswered."""
        keys = [family.key(self.pick(family)) for family in FAMILIES]
        with contextlib.suppress(OSError):
            with contextlib.closing(Wire(("127.0.0.1", node.port))) as wire:
                wire.send(b"".join(encode("GET", key) for key in keys * 3)[:-3])


class Writer(Client):
    """Writes the keys whose number is its `index`, modulo WRITERS."""

    def __init__(self, ledger, seed, index):
        super().__init__(ledger, seed)
        self.index = index
        self.connection = None

    def step(self):
        family = self.random.choice([ITEM, ITEM, SLOW, STRICT, FED, BRIEF, ASIDE, PLAIN])
        number = self.pick(family) // WRITERS * WRITERS + self.index
        if number < family.count:
            write = self.ledger.begin_write(family, number)
            (self.update if family.has_origin else self.set)(family, number, write)
            self.verdict.count("writes")
        return WRITER_PAUSE_S

    def tell(self, family, write, *words):
        node = self.random.choice(self.rig.nodes)
        if self.rig.sabotage and self.random.random() < 0.2:
            words = ["PING"]
        replies = self.send(node, family, [words])
        if replies and not self.is_refusal(replies[0]):
            self.ledger.note_return(write, node)
        return write.node >= 0

    def set(self, family, number, write):
        value = family.value(number, write.version)
        words = ("DEL", family.key(number)) if value is None else ("SET", family.key(number), value)
        write.may_land_late = True
        write.may_land_late = not self.tell(family, write, *words)

    def update(self, family, number, write):
        value = family.value(number, write.version)
        if value and self.rig.sabotage and self.random.random() < 0.05:
            value += "!"
        statement = (f"DELETE FROM {family.name} WHERE id = %(id)s" if value is None else
                     f"INSERT INTO {family.name} VALUES (%(id)s, %(body)s)"
                     " ON CONFLICT (id) DO UPDATE SET body = excluded.body")
        while not self.commit(statement, {"id": number, "body": value}):
            sleep(0.1)
        write.committed = monotonic()
        while family.told_by == "DEL" and not self.tell(family, write, "DEL", family.key(number)):
            sleep(0.1)

    def commit(self, statement, arguments):
        try:
            self.connection = self.connection or self.rig.database.connect()
            self.connection.cursor().execute(statement, arguments)
        except psycopg2.Error:
            self.connection = None
        return self.connection is not None
