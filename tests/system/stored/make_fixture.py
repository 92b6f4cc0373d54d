"""Has a released astbox write one of everything that it stores, and saves that as a fixture.

    sudo PYTHONPATH=tests/system python3 tests/system/stored/make_fixture.py BUILD FIXTURE.json

A fixture is made once for each release that changes a format, and is never edited.
"""

import http.server
import json
import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

from box import Box, remove, wait_until
from state_fixture import FILES, PACKAGE, PACKAGE_URL, TOP, pack

PROGRAMS = ["astbox", "astbox-proxy", "astbox-net", "astbox-snapshot"]
UID = 54321
EDITS = """
echo edited > edited; rm deleted; chmod 755 script; ln -s edited link
mkdir -p new .vscode; echo added > new/added; echo {} > .vscode/tasks.json
rm -r replaced; mkdir replaced; echo after > replaced/after
"""
PLAIN_RELEASE = """
#include <string.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>
int uname(struct utsname *names)
{
    int result = syscall(SYS_uname, names);
    names->release[strspn(names->release, "0123456789.")] = 0;
    return result;
}
"""


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response_only(200)
        self.send_header("Content-Length", str(len(PACKAGE)))
        self.send_header("ETag", '"one"')
        self.end_headers()
        self.wfile.write(PACKAGE.encode())


def hide_this_machine(box):
    """What is stored names the kernel's build, the system's paths and the package mirrors."""
    box.env["LD_PRELOAD"] = str(box.programs / "release.so")
    compile_it = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", box.env["LD_PRELOAD"]]
    subprocess.run(compile_it, input=PLAIN_RELEASE, text=True, check=True)
    for path in map(Path, ["/etc/apt", "/opt", "/usr/local", "/etc/pip.conf", "/etc/npmrc"]):
        source = ["-t", "tmpfs", "none"] if path.is_dir() else ["--bind", "/dev/null"]
        if path.exists():
            subprocess.run(["mount", *source, path], check=True)
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)


def record_snapshot(box):
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        pin = f"--resolve packages.example.com=127.0.0.1:{server.server_port}"
        box.outside(f"astbox snapshot create packages {pin} -- curl -fsS {PACKAGE_URL}")
        server.shutdown()
    box.outside("astbox snapshot export packages ../packages.archive")


def write_state(box):
    for path, text in FILES.items():
        box.write(path, text)
    box.outside("ln -s linked .env.local; astbox run true; rm .env.local")
    record_snapshot(box)
    box.inside("echo kept > ~/notes; mkdir ~/.cache; ln -s ../notes ~/.cache/link", "--home=work")
    box.inside("/bin/echo recorded", "-p", "default", "-t", "L7:3", "--name=recorded")
    box.inside("echo planted > .envrc", "-p", "default", "-t", "L6:2", "--name=planter")
    wired = {"extends": "default", "respond": [{"when": "decoy", "do": "kill"}]}
    profile = box.write(box.top / "wired.json", json.dumps(wired))
    box.attempt("cat ~/.aws/credentials; sleep 30", "-p", profile, "--name=tripped")
    box.outside("astbox audit --public-key > ../key.pub")
    box.outside("astbox verify --timeout 1m --allow example.com:443 --format json > ../report.json")
    box.inside(EDITS, "-p", "default", "-t", "L3:4", "--name=staged")
    script = "echo left > .bashrc; echo ready; sleep 30"
    with box.running(script, "-p", "default", "-t", "L6:2", "--name=killed") as process:
        process.kill()
        process.wait()
    [folder] = box.state.glob("runs/*")
    wait_until(lambda: box.run("flock", "-n", folder, "true").returncode == 0, "the run is gone")


def main(build, fixture):
    programs = TOP / "bin"
    programs.mkdir(parents=True)
    try:
        for program in PROGRAMS:
            shutil.copy(Path(build) / program, programs)
        box = Box(TOP, UID, programs)
        hide_this_machine(box)
        write_state(box)
        Path(fixture).write_text(json.dumps(pack(box.home), indent=1) + "\n")
    finally:
        remove(TOP)


if __name__ == "__main__":
    if os.getppid() != 0:
        apart = ["unshare", "--mount", "--net", "--pid", "--fork", "--mount-proc"]
        sys.exit(subprocess.call([*apart, sys.executable, *sys.argv]))
    main(*sys.argv[1:])
