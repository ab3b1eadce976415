"""The dashboard, in headless Chromium."""

import html
import os
import re
import shutil
import subprocess
from urllib.parse import quote

from support.process import wait_until

HOSTILE = 'name:<img src=x onerror="document.title=1"><b>bold</b>'


def render(url, folder):
    """The page once its scripts have run."""
    command = [shutil.which("chromium"), "--headless", "--disable-gpu", "--disable-quic",
               "--no-first-run", "--disable-background-networking", "--disable-component-update",
               "--disable-sync", f"--user-data-dir={folder}", "--virtual-time-budget=900",
               "--dump-dom", url]
    if os.geteuid() == 0:
        command.append("--no-sandbox")  # without which it will not start as root
    return subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout


def part(page, name):
    return re.search(rf'<(\w+) id="{name}".*?</\1>', page, re.DOTALL)[0]


def test_it_shows_traffic_and_keys_and_html_in_a_key_stays_text(sqlite, start_node, tmp_path):
    sqlite.create_products()
    sqlite.insert("product", [(99, HOSTILE.removeprefix("name:"))])
    node = start_node(sqlite.config({"name": {"key": "name:{name}", "table": "product"}}),
                      password="sesame")

    def history_has_hits():
        node.client.mget([HOSTILE] * 20)
        return re.search(rb'"memory":\[[0-9,]*[1-9]',
                         node.client.execute_command("SW.REPORT", "history"))

    node.client.get(HOSTILE)
    wait_until(history_has_hits)
    page = render(f"http://any:sesame@127.0.0.1:{node.http_port}/#{quote(HOSTILE)}",
                  tmp_path / "browser")

    assert "<title>Seawall</title>" in page and "<img" not in page
    assert html.escape(HOSTILE, quote=False) in part(page, "hot")
    assert "<td>memory</td><td>value</td>" in part(page, "explanation")
    assert "Healthy" in part(page, "health")
    assert re.search(r"Memory<b> [\d.]+%", part(page, "legend"))
    assert 'width="' in part(page, "reads-chart")  # Chart.js has sized it
