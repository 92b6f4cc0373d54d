"""A company's mirrors of four registries, and a user's settings for them."""

import io
import json
import zipfile
from contextlib import contextmanager

from registries import NEEDS, for_cargo, for_npm, for_pip
from upstreams import Server

HOSTS = NPM, PYPI, CRATES, GO = [f"{name}.example.com" for name in ["npm", "pypi", "crates", "go"]]
SETTINGS = {
    ".npmrc": f"registry=https://{NPM}/\naudit=false\nfund=false\nupdate-notifier=false\n",
    ".config/uv/uv.toml": f'[[index]]\nurl = "https://{PYPI}/simple"\ndefault = true\n',
    ".cargo/config.toml": '[source.crates-io]\nreplace-with = "mirror"\n'
    f'[registries.mirror]\nindex = "sparse+https://{CRATES}/index/"\n',
    ".config/go/env": f"GOPROXY=https://{GO}\nGOSUMDB=off\n",
}


def for_go():
    files = {}
    for name, needs in NEEDS.items():
        module = f"example.com/{name}"
        manifest = f"module {module}\n"
        manifest += "".join(f"require example.com/{each} v1.0.0\n" for each in needs)
        code = f"package {name}\n" + "".join(f'import _ "example.com/{each}"\n' for each in needs)
        out = io.BytesIO()
        with zipfile.ZipFile(out, "w") as archive:
            archive.writestr(f"{module}@v1.0.0/go.mod", manifest)
            archive.writestr(f"{module}@v1.0.0/{name}.go", code)
        files[f"/{module}/@v/list"] = b"v1.0.0\n"
        files[f"/{module}/@v/v1.0.0.info"] = json.dumps({"Version": "v1.0.0"}).encode()
        files[f"/{module}/@v/v1.0.0.mod"] = manifest.encode()
        files[f"/{module}/@v/v1.0.0.zip"] = out.getvalue()
    return files


@contextmanager
def serving(respond, tls=None):
    with Server(respond, tls) as server:
        try:
            yield server
        finally:
            server.shutdown()


def mirrors(authority):
    files = {NPM: for_npm(f"https://{NPM}"), PYPI: for_pip()}
    files |= {CRATES: for_cargo(f"https://{CRATES}"), GO: for_go()}

    def respond(handler):
        found = files[handler.headers["Host"]].get(handler.path, (b"", 404))
        handler.reply(*found if isinstance(found, tuple) else [found])

    return serving(respond, authority.context)


def proxy_to(server):
    """For `https_proxy`, since outside a sandbox the mirrors' names lead nowhere."""

    def respond(handler):
        handler.begin()
        server.finish_request(handler.connection, handler.client_address)
        handler.close_connection = True

    return serving(respond)
