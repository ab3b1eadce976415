"""A cap on the memory of the nodes that a test starts."""

import pytest


@pytest.fixture
def cap_memory(monkeypatch):
    """Gives a function that sets the cap, which is 1 GB at first.

    AddressSanitizer, which no rlimit suits, ends a node whose resident size passes it. On other
    builds, tests assert `peak_memory` instead.
    """

    def cap(megabytes):
        monkeypatch.setenv("ASAN_OPTIONS", f"hard_rss_limit_mb={megabytes}:quarantine_size_mb=16")

    cap(1024)
    return cap
