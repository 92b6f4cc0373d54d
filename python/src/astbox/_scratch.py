"""A sandbox's folder on the host, which is removed however this process ends."""

import socket
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

from . import _program
from ._errors import Error

# It reads the sandbox's id, and then the end of its input. The sandbox goes first, so
# that nothing changes the tree meanwhile. rm copes with trees that are too deep for shutil.
# It is nobody's child, since Ray kills the children of a worker that ends.
CLEANER = """
astbox=$1 folder=$2
{
    trap '' HUP INT TERM PIPE
    read -r id
    read -r _
    if [ -n "$id" ]; then
        "$astbox" stop "$id"
        [ ! -d "$folder/workspace" ] || "$astbox" discard "$id"
    fi >/dev/null 2>&1
    rm -rf "$folder" 2>/dev/null || { chmod -R u+rwX "$folder"; rm -rf "$folder"; }
} <&1 2>&1 &
"""


class Scratch:
    def __init__(self) -> None:
        program = _program.find()
        self._cleaner, theirs = socket.socketpair()
        self.path = Path(tempfile.mkdtemp(prefix="astbox-")).resolve()
        with theirs:
            subprocess.run(
                ["/bin/sh", "-c", CLEANER, "astbox-cleaner", program, self.path],
                stdin=subprocess.DEVNULL,
                stdout=theirs.fileno(),
                stderr=subprocess.DEVNULL,
                cwd="/",
                start_new_session=True,
                check=True,
            )

    def make_workspace(self) -> Path:
        """What is staged over this workspace is discarded with it."""
        workspace = self.path / "workspace"
        workspace.mkdir()
        return workspace

    def belongs_to(self, sandbox_id: str) -> None:
        self._cleaner.sendall(f"{sandbox_id}\n".encode())

    def remove(self) -> None:
        said = b""
        with self._cleaner, suppress(OSError):  # It has been killed, or has done its work before.
            self._cleaner.shutdown(socket.SHUT_WR)
            while piece := self._cleaner.recv(_program.PIECE_BYTES):
                said = said or piece
        if self.path.exists():
            raise Error(f"cannot remove {self.path}: {said[:500].decode(errors='replace')!r}")
