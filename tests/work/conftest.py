import os
import shutil
from pathlib import Path

import pytest

pytest_plugins = ["system.conftest"]


@pytest.fixture
def using(box):
    """Puts programs on the box's PATH, or skips if the box's user cannot have one."""

    def use(*names):
        for name in names:
            folders = [box.env["PATH"], os.environ.get("ASTBOX_TEST_TOOLS"), os.environ["PATH"]]
            path = shutil.which(name, path=":".join(filter(None, folders)))
            if not path:
                pytest.skip(f"{name} is not installed")
            if box.run("test", "-x", path).returncode != 0:
                pytest.skip(f"{name} is installed where an ordinary user cannot read it")
            box.env["PATH"] += f":{Path(path).parent}"
            if name == "cargo":
                box.env["RUSTUP_HOME"] = os.environ.get("RUSTUP_HOME", f"{Path.home()}/.rustup")

    return use
