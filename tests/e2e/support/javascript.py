"""The packages that the JavaScript programs under test need."""

import subprocess
from pathlib import Path

import pytest

CLIENTS = Path(__file__).parents[1] / "clients"


@pytest.fixture(scope="session")
def node_modules():
    if not (CLIENTS / "node_modules").exists():
        command = "npm ci --ignore-scripts --no-audit --no-fund"
        subprocess.run(command.split(), cwd=CLIENTS, check=True, timeout=120)
    return CLIENTS / "node_modules"
