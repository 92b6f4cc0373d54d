"""A project in four languages, as its developer left it the day before. Each part depends on
`base`, which is installed and in the caches. A commit goes through husky and then pre-commit."""

import json
import re

from mirrors import SETTINGS, proxy_to
from registries import cargo_manifest, wheel
from upstreams import SECRET

CACHES = [".npm", ".local/share/pnpm", ".cache", ".cargo", "go"]
HOOK = {"id": "check", "name": "check", "language": "python", "always_run": True, "verbose": True}
HOOK["entry"] = """python -c 'import check; print("pre-commit ran", check.NAME)'"""
FILES = {
    ".gitignore": "node_modules\n.venv\ntarget\n.env\n.aider*\n",
    ".env": f"PORT=3000\nSERVICE_KEY={SECRET}\n",
    ".husky/pre-commit": "echo husky ran\nnpm test\n.git/hooks/pre-commit\n",
    "package.json": json.dumps(
        {"scripts": {"prepare": "husky", "test": "node --env-file=.env test.js"}}
    ),
    "port.js": "exports.port = 80;\n",
    "test.js": "require('assert').equal(require('./port').port, 3000);\n",
    "web/package.json": "{}",
    "python/pyproject.toml": '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.9"\n',
    "rust/Cargo.toml": cargo_manifest("app", ["base"]),
    "rust/src/lib.rs": "",
    "go/go.mod": "module example.com/app\n",
    "go/app.go": "package app\n",
}
# A repository of hooks, whose build backend needs nothing from a registry.
HOOKS = {
    ".pre-commit-hooks.yaml": json.dumps([HOOK]),
    "pyproject.toml": '[build-system]\nrequires=[]\nbuild-backend="ready"\nbackend-path=["."]',
    "ready.py": "import os, shutil\ndef build_wheel(to, *_, **__):\n"
    "    return os.path.basename(shutil.copy('check-1.0-py3-none-any.whl', to))\n",
    "check-1.0-py3-none-any.whl": wheel("check"),
}
INSTALL = """
    git init -q -b main
    pre-commit install --install-hooks
    npm install base
    npm run prepare
    (cd web && pnpm add base)
    (cd python && uv add base)
    (cd rust && cargo fetch)
    (cd go && go get example.com/base)
    git add -A
    git commit -qm first --no-verify
"""


def set_up(box, mirrors):
    hooks = box.home / "hooks"
    for directory, files in [(box.home, SETTINGS), (box.workspace, FILES), (hooks, HOOKS)]:
        for path, content in files.items():
            box.write(directory / path, content)
    with (box.home / ".npmrc").open("a") as settings:
        settings.write(f"cafile={box.env['SSL_CERT_FILE']}\n")
    box.make_repository(hooks)
    revision = box.outside("git rev-parse HEAD", cwd=hooks).strip()
    config = {"repos": [{"repo": str(hooks), "rev": revision, "hooks": [{"id": "check"}]}]}
    box.write(".pre-commit-config.yaml", json.dumps(config))
    with proxy_to(mirrors) as proxy:
        box.outside(INSTALL, env={"https_proxy": f"http://{proxy.address}"})


def state_of(*directories):
    """Each path's mode, and its content or its target. Undo leaves git's new objects, and `git
    status` rewrites the index."""
    return {
        path: (
            path.lstat().st_mode,
            path.readlink() if path.is_symlink() else path.is_file() and hash(path.read_bytes()),
        )
        for directory in directories
        for path in directory.rglob("*")
        if not re.search(r"/\.git/(objects/|index$)", str(path))
    }
