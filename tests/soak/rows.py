"""The families of keys, and the value that each version of a key has. Pure functions."""

import dataclasses
import random
import zlib

NOISE = random.Random(0).randbytes(1 << 20).hex()
# Of a thousand values, so many are at most this large.
SIZES = [(20, 0), (880, 500), (985, 20_000), (999, 300_000), (1000, len(NOISE) // 2)]


@dataclasses.dataclass(frozen=True)
class Family:
    """The keys NAME:0 to NAME:COUNT-1. Those of a cache with an origin are in the table NAME."""

    name: str
    count: int
    told_by: str  # how Seawall learns of a write: "DEL", "feed", "SET" or "nothing"
    is_strict: bool = False
    largest: int = 500

    @property
    def has_origin(self):
        return self.told_by != "SET"

    def key(self, number):
        return f"{self.name}:{number}"

    def value(self, number, version):
        """None where the row is absent."""
        head = f"{self.key(number)}/{version}/"
        dice = zlib.crc32(head.encode())
        if number >= self.count or dice % 16 == 0 or (version == 0 and not self.has_origin):
            return None
        most = next(size for rank, size in SIZES if (dice >> 4) % 1000 < rank)
        size = (dice >> 8) % (min(most, self.largest) + 1)
        return head + NOISE[dice % 1000:dice % 1000 + size] if most else ""


ITEM = Family("item", 24_000, "DEL", largest=len(NOISE))  # several times `memory`
SLOW = Family("slow", 30, "DEL")  # its loads dawdle after reading the row, so DELs overtake them
STRICT = Family("strict", 200, "DEL", is_strict=True)
FED = Family("fed", 2000, "feed", largest=20_000)
BRIEF = Family("brief", 300, "nothing")  # only its ttl ends a value
ASIDE = Family("aside", 500, "SET", largest=300_000)
PLAIN = Family("plain", 200, "SET", is_strict=True, largest=len(NOISE))  # passes through
FAMILIES = [ITEM, SLOW, STRICT, FED, BRIEF, ASIDE, PLAIN]
