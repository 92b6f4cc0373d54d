"""Real package managers work from the host's caches, add to them, and leave the host's unchanged.
The registries are stand-ins on loopback."""

import io
import json
import zipfile

import pytest
import registries
from snapshots import serving, stop
from upstreams import Server

KEPT = ["--home", "kept"]


@pytest.fixture
def registry():
    """The host and the sandbox know it by one URL, which is the key to most caches."""
    files = {}
    server = Server(serving(files))
    server.files, server.url = files, f"http://{server.address}"
    server.allowed = ["--allow", server.address]
    yield server
    stop(server)


def contents(folder):
    assert folder.is_dir()
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def add_inside(box, registry, cache, *, outside, offline, add, again):
    """OUTSIDE fetches `base`, which is all that OFFLINE needs. ADD fetches `top` for AGAIN."""
    box.outside(outside)
    before = contents(box.home / cache)
    box.inside(offline)
    box.inside(add, *KEPT, *registry.allowed)
    box.inside(again, *KEPT)
    assert box.attempt(again).returncode != 0
    assert contents(box.home / cache) == before


def start_node_project(box, registry):
    registry.files |= registries.for_npm(registry.url)
    box.write("package.json", "{}")
    box.write(".npmrc", f"registry={registry.url}/\naudit=false\nupdate-notifier=false\n")


def test_npm(box, using, registry):
    using("node", "npm")
    start_node_project(box, registry)
    install = "npm ci --offline"
    add_inside(
        box,
        registry,
        ".npm/_cacache",
        outside="npm install base",
        offline=install,
        add="npm install top",
        again=install,
    )


def test_pnpm_inside_after_outside(box, using, registry):
    using("node", "pnpm")
    start_node_project(box, registry)
    install = "rm -rf node_modules; pnpm install --offline"
    add_inside(
        box,
        registry,
        ".local/share/pnpm/store",
        outside="pnpm add base",
        offline="cp -r . /tmp/copy; cd /tmp/copy; " + install,
        add="pnpm add top; echo changed >>node_modules/base/index.js",
        again=install,
    )


def test_pnpm_outside_after_inside(box, using, registry):
    using("node", "pnpm")
    start_node_project(box, registry)
    box.inside("pnpm add base", *registry.allowed)
    assert not (box.workspace / ".pnpm-store").exists()
    assert box.outside("""pnpm add top >&2; node -p 'require("top")'""") == "top base \n"


def test_uv(box, using, registry):
    using("uv")
    registry.files |= registries.for_pip()
    install = f"uv pip install --index-url {registry.url}/simple --reinstall"
    add_inside(
        box,
        registry,
        ".cache/uv",
        outside=f"uv venv; {install} base",
        offline=f"{install} --offline base",
        add=f"{install} top",
        again=f"{install} --offline top",
    )


def test_cargo(box, using, registry):
    using("cargo")
    registry.files |= registries.for_cargo(registry.url)
    box.write(".cargo/config.toml", f'registries.ours.index = "sparse+{registry.url}/index/"')
    box.write("Cargo.toml", registries.cargo_manifest("project", []))
    box.write("src/lib.rs", "")
    add_inside(
        box,
        registry,
        ".cargo/registry",
        outside="cargo add --registry ours base; cargo fetch",
        offline="cargo check --offline",
        add="cargo add --registry ours top; cargo fetch",
        again="cargo check --offline",
    )


def for_go():
    files = {}
    for name in "base", "top":
        module, archive = f"example.com/{name}", io.BytesIO()
        with zipfile.ZipFile(archive, "w") as contents:
            contents.writestr(f"{module}@v1.0.0/{name}.go", f"package {name}\n")
        files[f"/{module}/@v/list"] = b"v1.0.0\n"
        files[f"/{module}/@v/v1.0.0.info"] = json.dumps({"Version": "v1.0.0"}).encode()
        files[f"/{module}/@v/v1.0.0.mod"] = f"module {module}\n".encode()
        files[f"/{module}/@v/v1.0.0.zip"] = archive.getvalue()
    return files


def test_go(box, using, registry):
    using("go")
    registry.files |= for_go()
    get = f"GOPROXY={registry.url} GONOSUMDB=example.com go get"
    add_inside(
        box,
        registry,
        "go/pkg/mod",
        outside=f"go mod init example.com/project; {get} example.com/base",
        offline="GOPROXY=off go build example.com/base",
        add=f"{get} example.com/top",
        again="GOPROXY=off go build example.com/top",
    )


def test_pre_commit_runs_the_hosts_hooks_offline(box, using):
    using("pre-commit")
    hook = {"id": "greet", "name": "greet", "entry": "greet", "language": "script", "verbose": True}
    hooks = box.top / "hooks"
    box.write(hooks / ".pre-commit-hooks.yaml", json.dumps([hook]))
    box.write(hooks / "greet", "#!/bin/sh\necho hello from the hook\n", 0o755)
    box.make_repository(hooks)
    commit = box.outside(f"git -C {hooks} rev-parse HEAD").strip()
    used = {"repo": str(hooks), "rev": commit, "hooks": [{"id": "greet"}]}
    box.write(".pre-commit-config.yaml", json.dumps({"repos": [used]}))
    box.make_repository()
    box.outside("pre-commit install --install-hooks")
    before = contents(box.home / ".cache/pre-commit")
    script = "date >>new; git add new; echo unstaged >>file; git commit -m new 2>&1"
    for flags in [], KEPT:
        assert "hello from the hook" in box.inside(script, *flags)
    assert contents(box.home / ".cache/pre-commit") == before
