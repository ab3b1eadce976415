"""Every write, with when each party learnt of it; and from those, what a read may give.

A key has one writer, so its versions are in order. Any thread may judge a read. Each time is taken
on the side that favours the nodes, so a slow machine makes no check fail.
"""

import collections
import dataclasses
from time import monotonic

from .rig import BRIEF_TTL_S, MAX_UNCONFIRMED_S

NEVER = float("inf")
TICK_S = 0.02  # of the nodes' clocks


@dataclasses.dataclass
class Write:
    version: int
    began: float
    committed: float = NEVER
    node: int = -1  # which was told of it,
    returned: float = NEVER  # and answered then;
    delivered: float = NEVER  # Redis had it by then
    may_land_late: bool = False  # a SET that got no answer


@dataclasses.dataclass
class Read:
    """Made as a read begins."""

    node: int
    heard: float  # the node had said that it had the log up to this moment,
    fed: float  # and the feed up to this
    began: float = dataclasses.field(default_factory=monotonic)


class Ledger:
    def __init__(self, rig, verdict):
        self.rig = rig
        self.verdict = verdict
        self.writes = collections.defaultdict(list)
        self.undelivered = [collections.deque() for _ in rig.nodes]
        self.heard = [(0, 0) for _ in rig.nodes]

    def begin_write(self, family, number):
        writes = self.writes[family.name, number]
        writes.append(Write(len(writes) + 1, monotonic()))
        return writes[-1]

    def note_return(self, write, node):
        write.node, write.returned = node.index, monotonic()
        self.undelivered[node.index].append(write)

    def note_info(self, node, asked, info):
        queue = self.undelivered[node.index]
        while info["undelivered_invalidations"] == 0 and queue and queue[0].returned < asked:
            queue.popleft().delivered = monotonic()
        heard = asked - info["unconfirmed_ms"] / 1000 - TICK_S
        feed = info["cache_fed"]
        fed = asked - feed["feed_lag_ms"] / 1000 - TICK_S if feed["feed_confirmed"] else 0
        self.heard[node.index] = heard, min(heard, fed)

    def begin_read(self, node):
        return Read(node.index, *self.heard[node.index])

    def latest(self, family, number):
        return family.value(number, len(self.writes.get((family.name, number), ())))

    def _promises(self, family, read, is_fresh):
        """Yields each check that applies, with whether a write binds the read under it."""
        trusted = read.began - MAX_UNCONFIRMED_S - TICK_S if is_fresh else 0
        if family.told_by == "nothing":
            yield "ttl", lambda write: write.committed < read.began - BRIEF_TTL_S - TICK_S
        elif family.told_by == "feed":
            yield "feed", lambda write: write.committed < max(read.fed, trusted)
        elif family.is_strict:
            yield "strict", lambda write: write.returned < read.began
        else:
            yield "invalidation", lambda w: w.node == read.node and w.returned < read.began
            if family.has_origin:
                yield "fleet", lambda write: write.delivered < max(read.heard, trusted)
            else:
                yield "fleet", lambda write: write.returned < trusted

    def judge(self, family, number, read, value, is_fresh=False):
        """`is_fresh` says that the reply was one that shows staleness, and showed none."""
        writes = list(self.writes.get((family.name, number), ()))
        versions = range(len(writes), -1, -1)
        seen = next((v for v in versions if family.value(number, v) == value), None)

        def evidence(write=""):
            return f"{family.key(number)} was {value!r:.40}, version {seen}: {read} {write}"

        self.verdict.check("value", seen is not None, evidence)
        if seen is None or (seen and writes[seen - 1].may_land_late):
            return
        missed = writes[seen:]
        if not family.has_origin:
            missed = [write for write in missed if not self.rig.redis_loss.reaches(write.began)]
        for name, binds in self._promises(family, read, is_fresh or not family.has_origin):
            broken = next(filter(binds, missed), None)
            self.verdict.check(name, not broken, lambda: evidence(broken))
