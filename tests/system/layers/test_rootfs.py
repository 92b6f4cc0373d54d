"""--rootfs: another system beneath the workspace."""

from errno import EROFS

import pytest
from box import CANARY, assert_failed
from images import make_image, own
from staged import STAGED, apply, tree_of


@pytest.fixture
def image(box):
    return own(box, make_image(box.top / "image"))


@pytest.mark.parametrize("flags", [[], STAGED, [*STAGED, "--disk", "16M"]], ids=["3", "4", "cap"])
def test_the_image_is_the_root_and_never_changes(box, image, flags):
    before = tree_of(image)
    script = """read name < /etc/release; echo more >> /etc/release; echo > /new
                test ! -e /usr/bin/git; test ! -s /etc/resolv.conf; echo $name > result"""
    report = box.reported(script, *flags, "--rootfs", image)
    assert (report["run"]["exit_code"], report["rootfs"]) == (0, str(image))
    assert report["layers"]["L3"]["strength"] == (4 if flags else 3)
    if flags:
        apply(box)
    assert (box.workspace / "result").read_text() == "image\n"
    assert tree_of(image) == before


def test_root_inside_if_the_profile_asks(box, image):
    script = "read inside rest < /proc/self/uid_map; echo $inside; echo > made"
    text = f"extends: default\nfilesystem: {{rootfs: {image}}}\n"
    assert box.inside(script, "-p", box.write(box.top / "a.yaml", text)) == f"{box.uid}\n"
    profile = box.write(box.top / "b.yaml", f"{text}user: root\ntarget: L3:4\n")
    assert box.inside(script + "-as-root", "-p", profile) == "0\n"
    apply(box)
    assert (box.workspace / "made-as-root").stat().st_uid == box.uid


def test_an_image_that_another_user_owns(box):
    image = make_image(box.top / "image")
    (image / "tmp").mkdir()
    assert box.inside("read name < /etc/release; echo $name", "--rootfs", image) == "image\n"


def test_no_link_in_the_image_leads_to_the_host(box, image):
    target = box.write(box.top / "target/file").parent
    for name in ("tmp", "dev", "proc", "var", "etc/hosts", "planted"):
        (image / name).symlink_to(target)
    before = tree_of(target)
    result = box.attempt("read text < /planted/file; echo $text", "--rootfs", image)
    assert_failed(result, "cannot open /planted/file: No such file")
    assert CANARY not in result.stdout
    assert tree_of(target) == before


def test_an_image_in_the_workspace_is_read_only_there(box):
    own(box, make_image(box.workspace / "image"))
    box.assert_stopped("echo more >> image/etc/release", "--rootfs", "image", error=EROFS)


def test_a_list_of_tools_is_refused_with_an_image(user_box):
    user_box.need_landlock()
    user_box.assert_refused("--rootfs", "/usr", "--tool", "touch", says="cannot go with an image")


def test_what_is_no_image_is_refused(user_box):
    box = user_box
    box.assert_refused("--rootfs", "missing", says="'missing' is not a folder")
    box.assert_refused("--rootfs", "/", says="holds your home")
    box.outside("ln -s /usr link")
    box.assert_refused("--rootfs", "link", says="a link that a sandbox could have made")
    profile = box.write(box.top / "profile.yaml", "extends: default\nuser: nobody\n")
    box.assert_refused("-p", profile, says="'user' is root or caller")
