"""Replies that are held for a miss, and large values that go out without a copy."""

from support.process import wait_until
from support.wire import encode

SIZED = {"sized": {
    "key": "sized:{size}:{id}", "params": {"size": "int", "id": "int"}, "value": "v",
    "query": "SELECT substr(replace(hex(zeroblob({size})), '0', {id}), 1, {size}) AS v"}}


def value_of(size, number):
    return (str(number) * size)[:size]


def test_replies_ahead_of_many_misses_do_not_wait_for_the_origin(shop, dial, hold_loads):
    wire = dial(shop)
    wire.call("GET", "name:1")
    with hold_loads():
        wire.send(b"GET name:1\nPING\n" + b"".join(b"GET name:%d\n" % n for n in range(2, 50)))
        assert wire.replies(2) == ["product 1", "PONG"]
    assert wire.replies(48) == [f"product {n}" for n in range(2, 50)]


def test_large_hits_among_misses_and_deletes_keep_their_bytes(start_shop, dial):
    wire = dial(start_shop(SIZED))
    keys = [(size, n) for n in range(1, 40) for size in (10, 4095, 4096, 70_000)]
    for turn in range(4):
        lines, wanted = [], []
        for at, (size, n) in enumerate(keys):
            lines.append(f"GET sized:{size}:{n}")
            wanted.append(value_of(size, n))
            if at % 7 == turn:
                lines.append(f"DEL sized:{size}:{n}")
                wanted.append(1)
        assert wire.pipeline(*lines) == wanted


def test_a_large_hit_outlives_its_entry_while_the_client_is_slow(start_shop, dial):
    node = start_shop(SIZED, top="threads: 1\nmemory: 8MB\n")
    slow, other, size = dial(node), dial(node), 100_000
    slow.call("GET", f"sized:{size}:1")
    slow.send(encode("GET", f"sized:{size}:1") * 300)
    wait_until(lambda: node.metric("memory_hits", "sized") > 0, "the first replies")
    other.call("DEL", f"sized:{size}:1")
    for n in range(2, 200):
        other.call("STRLEN", f"sized:{size}:{n}")
    assert slow.replies(300) == [value_of(size, 1)] * 300
