"""The agents and their toolchains come from scripts/test-agents."""

import os
import shutil
from pathlib import Path

import pytest
from agents import APIS
from box import make_folder, remove
from isolation import is_isolated, leave_the_network
from mirrors import serving
from upstreams import Authority

pytest_plugins = ["system.conftest"]


def pytest_configure(config):
    if not hasattr(config, "workerinput"):  # The workers are started later, and inherit it.
        leave_the_network()


@pytest.fixture(scope="session")
def authority():
    folder = make_folder()
    yield Authority(folder, [*APIS, "*.example.com"])
    remove(folder)


@pytest.fixture(scope="session")
def equip(authority):
    """Puts the agents on a box's PATH, and has it trust the tests' servers."""
    prefix = os.environ.get("ASTBOX_TEST_AGENTS")
    if not prefix:
        pytest.skip("ASTBOX_TEST_AGENTS names no agents; scripts/test-agents installs them")
    if not is_isolated():
        pytest.skip("this user cannot make a network namespace")
    others = [str(Path(it).parent) for it in map(shutil.which, ["node", "go"]) if it]

    def equip(box):
        box.env["PATH"] = ":".join([f"{prefix}/bin", box.env["PATH"], *others])
        box.env["SSL_CERT_FILE"] = authority.file
        return box

    return equip


@pytest.fixture
def project(repository, equip):
    return equip(repository)


@pytest.fixture
def api(authority):
    """A server on loopback that astbox trusts under the real names. Set its `respond`."""
    with serving(None, authority.context) as server:
        yield server
