"""What the tests of held writes share."""

import os
from pathlib import Path


def plant(*paths):
    return "; ".join(f"mkdir -p $(dirname {path}); echo planted > {path}" for path in paths)


def held_in(box, report):
    """Where each held path is kept."""
    items = report["quarantined"]
    return {os.path.relpath(item["path"], box.workspace): Path(item["kept_at"]) for item in items}
