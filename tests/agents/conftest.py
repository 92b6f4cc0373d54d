"""The agents come from scripts/test-agents, and are only ever started inside a sandbox."""

import os
import shutil
from pathlib import Path

import pytest
from box import make_folder, remove
from upstreams import Authority, Server

pytest_plugins = ["system.conftest"]


@pytest.fixture
def project(repository):
    """A repository, with the agents on PATH as a global npm install leaves them."""
    prefix = os.environ.get("ASTBOX_TEST_AGENTS")
    if not prefix:
        pytest.skip("ASTBOX_TEST_AGENTS names no agents; scripts/test-agents installs them")
    repository.env["PATH"] += f":{prefix}/bin:{Path(shutil.which('node')).parent}"
    return repository


@pytest.fixture(scope="session")
def authority():
    folder = make_folder()
    yield Authority(folder, ["api.anthropic.com", "api.openai.com"])
    remove(folder)


@pytest.fixture
def api(project, authority):
    """A server on loopback that astbox trusts under the real names. Set its `respond`."""
    project.env["SSL_CERT_FILE"] = authority.file
    server = Server(None, authority.context)
    yield server
    server.shutdown()
    server.server_close()
