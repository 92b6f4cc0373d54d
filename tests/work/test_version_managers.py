"""Real version managers choose the same programs inside as outside. Nothing is downloaded."""

import os
import platform
import shutil
import sys
import sysconfig
import zipfile

import pytest
import registries
from box import CANARY, NO_MATCH


def offline(box, script, **options):
    """On the host, but with no network, as these tools look for their own updates."""
    words = ["unshare", "--map-current-user", "--net", "sh", "-ec", script]
    result = box.run(*words, **options)
    if result.stderr.startswith("unshare:"):
        pytest.skip("this host lets only astbox make namespaces")
    assert result.returncode == 0, result.stderr
    return result.stdout


def put_first(box, folder):
    box.env["PATH"] = f"{folder}:{box.env['PATH']}"


@pytest.mark.parametrize("data", [".local/share", "moved"])
def test_mises_shims(box, using, data):
    """Only the shims are on PATH, so mise itself is found through them."""
    path = box.env["PATH"]
    using("mise")
    box.env |= {"XDG_DATA_HOME": str(box.home / data), "MISE_OFFLINE": "1"}
    for version in "20.0.0", "21.0.0", "22.0.0":
        node = box.home / data / f"mise/installs/node/{version}/bin/node"
        box.write(node, f"#!/bin/sh\necho {version}\n", 0o755)
    box.write(box.home / ".config/mise/config.toml", '[tools]\nnode = "22.0.0"\n')
    trusted = box.write(box.home / "one/mise.toml", '[env]\nA = "{{cwd}}"\n[tools]\nnode = "21"\n')
    box.write(box.home / "two/.tool-versions", "node 20.0.0\n")
    offline(box, f"mise trust {trusted}; mise reshim")
    box.env["PATH"] = f"{box.home}/{data}/mise/shims:{path}"
    for folder, version in ("project", "22"), ("one", "21"), ("two/project", "20"):
        where = {"cwd": box.mkdir(box.home / folder)}
        assert box.inside("node", **where) == offline(box, "node", **where) == f"{version}.0.0\n"


def install_python_for_uv(box):
    """A copy of the system's, laid out as `uv python install` would."""
    name = f"cpython-{platform.python_version()}-linux-{platform.machine()}-gnu"
    prefix = box.mkdir(box.home / ".local/share/uv/python" / name)
    python = "python" + sysconfig.get_python_version()
    shutil.copy(os.path.realpath(sys.executable), box.mkdir(prefix / "bin") / python)
    box.mkdir(prefix / "lib")
    box.outside(f"cp -rL {sysconfig.get_path('stdlib')} {prefix}/lib || true")
    return prefix


def test_a_python_that_uv_manages(box, using):
    using("uv")
    prefix = install_python_for_uv(box)
    where = "python -c 'import os; print(os.__file__)'"
    offline(box, "uv venv --managed-python")
    assert box.inside(f".venv/bin/{where}").startswith(str(prefix))
    box.inside("rm -r .venv; uv venv --managed-python")
    assert offline(box, f".venv/bin/{where}").startswith(str(prefix))


def test_a_tool_that_uv_installed(box, using):
    using("uv")
    install_python_for_uv(box)
    box.write(box.home / ".local/share/uv/credentials/credentials.toml")
    wheel = box.write("top-1.0-py3-none-any.whl", registries.wheel("top"))
    with zipfile.ZipFile(wheel, "a") as archive:
        archive.writestr(
            "top-1.0.dist-info/entry_points.txt", "[console_scripts]\ntop=top:NAME.upper"
        )
    offline(box, f"uv tool install --managed-python {wheel}")
    put_first(box, box.home / ".local/bin")
    assert box.attempt("top").stderr == "TOP\n"
    box.assert_stopped(f"grep -r {CANARY} ~/.local/share/uv", error=NO_MATCH)
