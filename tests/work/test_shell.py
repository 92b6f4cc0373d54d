"""The small things that scripts lean on."""

import io
import tarfile
from pathlib import Path

import pytest

# Prints whether each name was found.
LOOKUP = """
#include <netdb.h>
#include <stdio.h>
int main(void) {
    struct addrinfo *list;
    printf("%d %d\\n", !getaddrinfo("localhost", 0, 0, &list), !getaddrinfo("a.test", 0, 0, &list));
}
"""


def test_tar_unpacks_someone_elses_archive(box):
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        folder = tarfile.TarInfo("release")
        folder.type, folder.mode, folder.uid, folder.gid = tarfile.DIRTYPE, 0o2775, 1000, 1000
        tar.addfile(folder)
    box.write("release.tar", archive.getvalue())
    box.inside("tar xf release.tar; tar cf again.tar release")
    assert (box.workspace / "release").stat().st_uid == box.uid


def test_a_musl_program_does_not_wait_in_vain_for_a_resolver(box, using):
    using("musl-gcc", "strace")
    box.write("lookup.c", LOOKUP)
    script = "musl-gcc -static lookup.c; strace -qq -e trace=poll,ppoll ./a.out 2>&1"
    *waits, result = box.inside(script).splitlines()
    assert result == "1 0" and waits and all("revents=POLLIN" in wait for wait in waits)


def test_bash_has_its_special_files(box):
    script = "cat <(echo one) > /dev/stdout; mkfifo /tmp/f; echo two > /tmp/f & cat /tmp/f"
    box.write("script", f"{script}\nflock lock script -qc 'tty' /dev/null; ps -o comm= $$")
    assert box.inside("bash -e script | cat").split() == ["one", "two", "/dev/pts/0", "bash"]


def test_a_user_who_is_not_in_the_password_file_keeps_their_name(user_box):
    """As with LDAP, whose daemon cannot be reached from inside."""
    box = user_box
    if f":x:{box.uid}:" in Path("/etc/passwd").read_text():
        pytest.skip("only root can run the tests as a user who is not listed")
    output = box.inside("id -un; echo ~ada; id -un 0", env={"USER": "ada"})
    assert output == f"ada\n{box.home}\nroot\n"
    for name in ("root", "a:b", "a\nb"):
        assert box.attempt("id -un", env={"USER": name}).stdout == f"{box.uid}\n"
