"""Every module in support/ may define fixtures."""

from pathlib import Path

import pytest

pytest.register_assert_rewrite("support")

pytest_plugins = [
    f"support.{path.stem}" for path in sorted(Path(__file__).parent.glob("support/[a-z]*.py"))
]
