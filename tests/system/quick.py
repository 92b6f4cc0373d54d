"""The tests of the quick tier, which quick.list names."""

from pathlib import Path

LINES = Path(__file__).with_name("quick.list").read_text().splitlines()
ENTRIES = [f"tests/system/{line}" for line in LINES if line and not line.startswith("#")]


def names(entry, node_id):
    if "[" in entry:
        return node_id.startswith(entry)
    return node_id.partition("[")[0] == entry


def is_quick(node_id):
    return any(names(entry, node_id) for entry in ENTRIES)
