"""Random commands get the same bytes from Redis itself and through Seawall."""

import hashlib
import os
import random

import pytest

from support.wire import encode

SEEDS = range(int(os.environ.get("SEAWALL_SEEDS", 3)))
SCRIPT = "return {redis.call('TYPE', KEYS[1]), #ARGV, false, 1.5}"
SHA = hashlib.sha1(SCRIPT.encode()).hexdigest()
LIBRARY = """#!lua name=l
redis.register_function('f', function(keys) return redis.call('GET', keys[1]) end)"""

# K is a key, T a key in the slot of the command's other Ts, V a value and N a small number.
ONE_SLOT = """
GET T; SET T V; SET T V NX; SET T V GET; SET T N; SETEX T 1000 V; APPEND T V; INCR T; STRLEN T;
GETRANGE T 0 N; GETDEL T; INCRBYFLOAT T 1.5; TYPE T; PERSIST T; EXPIRE T 1000; RENAME T T;
MGET T T; MSET T V T V; MSETNX T V T V; DEL T T; EXISTS T T; HSET T V V; HGET T V; HMGET T V V;
HDEL T V; HLEN T; HGETALL T; LPUSH T V V; RPOP T; RPOP T N; LRANGE T 0 -1; LMOVE T T LEFT RIGHT;
LMPOP 2 T T LEFT; SADD T N N; SMEMBERS T; SINTERCARD 2 T T; ZADD T N V; ZSCORE T V; ZPOPMIN T;
ZRANGE T 0 -1 WITHSCORES; ZUNIONSTORE T 2 T T; XADD T N-1 V V; XRANGE T - +; XREAD STREAMS T 0;
SORT T ALPHA; SORT T ALPHA STORE T; SETBIT T N 1; BITOP OR T T T; EVAL SCRIPT 1 T V;
EVALSHA SHA 1 T;
FCALL f 1 T; PING; ECHO V; GET; SET T; HGET T; LPUSH T; NOSUCH T; OBJECT NOSUCH T; UNWATCH;
COPY T T
"""
ANY_SLOT = """
MGET K K K K; MSET K V K V K V; MSET K V K; DEL K K K; UNLINK K K; EXISTS K K K; TOUCH K K; KEYS *;
KEYS *1; SCRIPT LOAD SCRIPT; SCRIPT EXISTS SHA V; FUNCTION LOAD REPLACE LIBRARY; BLPOP T 0.001;
XREAD BLOCK 1 STREAMS T 0; PUBLISH V V; PUBSUB NUMSUB a b; EXEC; DISCARD; CLIENT GETNAME; DBSIZE;
CLIENT SETNAME n; CONFIG GET maxmemory-policy; COMMAND GETKEYS SET T V
"""
STANDALONE = "SELECT N; SELECT 99; MOVE K N; RENAME K K; SUNION K K; WAIT 0 0"


def templates(text):
    return [line.split() for line in text.split(";")]


class Generator:
    def __init__(self, seed, clustered):
        self.random = random.Random(seed)
        self.clustered = clustered
        self.single = templates(ONE_SLOT)
        self.all = self.single + templates(ANY_SLOT) + ([] if clustered else templates(STANDALONE))

    def tag(self):
        return self.random.choice("abcdef")

    def fill(self, template, tag):
        choose = self.random.choice
        words = {
            "K": lambda: "{%s}%d" % (self.tag(), choose(range(4))),
            "T": lambda: "{%s}%d" % (tag, choose(range(4))),
            "V": lambda: choose(["", "x", "y", "7", "a\r\nb", "\0"] * 30 + ["big" * 40000]),
            "N": lambda: choose(range(4)),
            "N-1": lambda: "%d-1" % choose(range(99)),
            "SCRIPT": lambda: SCRIPT,
            "SHA": lambda: SHA,
            "LIBRARY": lambda: LIBRARY,
        }
        return [template[0]] + [words[w]() if w in words else w for w in template[1:]]

    def transaction(self):
        tag, chance = self.tag(), self.random.random
        choices = self.single + ([] if self.clustered else [["SELECT", "N"], ["BLPOP", "T", "0"]])
        before = [["WATCH", "T"]] * (chance() < 0.4) + [["SET", "T", "V"]] * (chance() < 0.3)
        body = self.random.choices(choices, k=self.random.randrange(6))
        body += [["WATCH", "T"], ["MULTI"]] * (chance() < 0.05)
        end = ["EXEC"] if chance() < 0.9 else ["DISCARD"]
        return [self.fill(each, tag) for each in [*before, ["MULTI"], *body, end]]

    def step(self):
        kind = self.random.random()
        if kind < 0.08:
            return self.transaction()
        if kind < 0.083:
            return [["FLUSHDB"]]
        return [self.fill(self.random.choice(self.all), self.tag())]

    def batch(self):
        return [words for _ in range(self.random.choice([1, 3, 40])) for words in self.step()]


def read_frame(stream):
    """A reply as nested lists of its exact bytes."""
    line = stream.readline()
    assert line.endswith(b"\r\n")
    if line[:1] in b"$=" and line[1:2] != b"-":
        return line + stream.read(int(line[1:]) + 2)
    if line[:1] in b"*%~>":
        count = int(line[1:]) * (2 if line[:1] == b"%" else 1)
        return [line] + [read_frame(stream) for _ in range(count)]
    return line


def is_unordered(words):
    return words[0] in ("KEYS", "SMEMBERS", "SUNION", "HGETALL")


def flatten(frame):
    return sum(map(flatten, frame), []) if isinstance(frame, list) else [frame]


def exchange(wire, batch):
    wire.send(b"".join(encode(*words) for words in batch))
    replies = [read_frame(wire.input) for _ in batch]
    loose = any(map(is_unordered, batch))
    return [
        sorted(flatten(reply)) if is_unordered(words) or (loose and words == ["EXEC"]) else reply
        for words, reply in zip(batch, replies)
    ]


def show(batch, last):
    shown = batch[: next(i for i, words in enumerate(batch) if words is last) + 1]
    return "\n".join(f"{str(words):.100}" for words in shown[-25:])


@pytest.mark.parametrize("kind", ["standalone", "cluster"])
def test_replies_agree_with_redis(kind, redis_servers, start_node, dial):
    behind = getattr(redis_servers, kind)()
    reference = redis_servers.standalone()
    node = start_node(f"redis: {behind.url}\nthreads: 1\n")
    for seed in SEEDS:
        for protocol in (2, 3):
            wires = direct, through = dial(reference), dial(node)
            for wire in wires:
                assert wire.call("FLUSHALL") == "OK"
                assert wire.call("SCRIPT", "LOAD", SCRIPT) == SHA
                wire.call("HELLO", protocol)
            generator = Generator(seed * 2 + protocol, kind == "cluster")
            for _ in range(60):
                batch = generator.batch()
                wanted = exchange(direct, batch)
                for words, want, got in zip(batch, wanted, exchange(through, batch)):
                    assert got == want, f"seed {seed}, RESP{protocol}: {show(batch, words)}"
