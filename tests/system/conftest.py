"""Every test that takes `box` runs twice: as root, and as an ordinary user."""

import os
import shutil
import signal

import pytest
from box import BUILD, Box, make_folder, remove
from quick import is_quick

PROGRAMS = [
    "astbox",
    "astbox-probe",
    "astbox-proxy",
    "astbox-net",
    "astbox-snapshot",
    "tests/astbox-hostile",
    "tests/astbox-hostile-git",
    "tests/astbox-knockout",
    "tests/astbox-net-knockout",
    "tests/astbox-proxy-wound",
    "tests/attempt",
    "tests/container",
    "tests/load",
    "tests/restless",
    "tests/system/faults/inject",
    "tests/system/faults/observe",
]
UNNAMED_UID = 54321

# A shell starts a background job with these ignored, and every test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGQUIT, signal.SIG_DFL)

# These take long, and would otherwise come last, with every other worker idle.
LONGEST = ["test_the_page"]


@pytest.hookimpl(tryfirst=True)  # The marks must be there before -m reads them.
def pytest_collection_modifyitems(items):
    for item in items:
        if is_quick(item.nodeid):
            item.add_marker("quick")
    items.sort(key=lambda item: item.originalname not in LONGEST)


@pytest.fixture(scope="session")
def programs():
    """Copies of what was built, where any user can run them."""
    folder = make_folder()
    for program in PROGRAMS:
        shutil.copy(BUILD / program, folder)
    yield folder
    remove(folder)


def make_box(who, programs):
    if who == "root" and os.getuid() != 0:
        pytest.skip("only root can run the tests as root")
    top = make_folder()
    yield Box(top, 0 if who == "root" else os.getuid() or UNNAMED_UID, programs)
    remove(top)


@pytest.fixture(params=["root", "user"])
def box(request, programs):
    yield from make_box(request.param, programs)


@pytest.fixture
def root_box(programs):
    yield from make_box("root", programs)


@pytest.fixture
def user_box(programs):
    """For what does not depend on who runs it."""
    yield from make_box("user", programs)


@pytest.fixture(params=["one disk", "two disks"])
def any_disk(request):
    """Whether the box's state is on another filesystem, where no file can be a hard link."""
    [name] = {"box", "root_box", "user_box"} & set(request.fixturenames)
    box = request.getfixturevalue(name)
    if request.param == "one disk":
        yield False
        return
    if not os.access("/dev/shm", os.W_OK) or os.stat("/dev/shm").st_dev == box.top.stat().st_dev:
        pytest.skip("/dev/shm is no second filesystem")
    folder = make_folder("/dev/shm")
    os.chown(folder, box.uid, box.gid)
    box.env["XDG_STATE_HOME"] = str(folder)
    box.state = folder / "astbox"
    yield True
    remove(folder)


@pytest.fixture
def repository(box):
    box.make_repository()
    return box


@pytest.fixture(params=["system-git", "new-git"])
def git_box(request, box):
    """A repository, under the system's git and under the one that ASTBOX_TEST_NEW_GIT names."""
    if request.param == "new-git":
        program = os.environ.get("ASTBOX_TEST_NEW_GIT")
        if not program:
            pytest.skip("ASTBOX_TEST_NEW_GIT names no second git")
        box.env["PATH"] = f"{os.path.dirname(program)}:{box.env['PATH']}"
        assert box.inside("git --version") == box.outside(f"{program} --version")
    box.make_repository()
    return box
