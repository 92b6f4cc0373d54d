"""astbox doctor says what can be built, and is right."""

import pytest
from cgroups import need_steady_doctor


@pytest.mark.parametrize("wrapper", [[], ["container"]], ids=["as it is", "in a container"])
def test_what_it_offers_is_met_and_what_it_misses_is_refused(box, wrapper):
    need_steady_doctor(box)
    box.wrapper = wrapper
    diagnosis = box.json("doctor")
    assert box.json("verify", "--target", diagnosis["best"])["met"]
    assert diagnosis["best"] in box.astbox("doctor").stdout
    for name, layer in diagnosis["layers"].items():
        assert layer["highest"] == max(layer["levels"], default=None)
        for missing in layer["missing"]:
            assert missing["fix"]
            target = f"{name}:{missing['level']}"
            assert box.astbox("verify", "--exact", "--target", target).returncode == 1


def test_in_a_container_it_gives_the_setting_to_change(box):
    box.wrapper = ["container"]
    diagnosis = box.json("doctor")
    assert not diagnosis["host"]["user_namespaces"]
    fix = diagnosis["layers"]["L4"]["missing"][-1]["fix"]
    assert "--security-opt seccomp=unconfined" in fix or "sudo " in fix


def test_it_says_why_there_is_no_cgroup(user_box):
    resources = user_box.json("doctor", "--cgroup-parent", "astbox-test-absent")["layers"]["L2"]
    assert resources["missing"][-1]["level"] == 3
    assert "astbox-test-absent" in resources["missing"][-1]["fix"]


def test_it_trusts_no_version_number(user_box):
    """A kernel that is new enough for Landlock may still be without it."""
    strace = [
        "strace",
        "-f",
        "-o",
        "/dev/null",
        "-e",
        "inject=landlock_create_ruleset:error=ENOSYS",
    ]
    user_box.wrapper = ["container", *strace]
    diagnosis = user_box.json(
        "doctor", env={"ASAN_OPTIONS": "detect_leaks=0:malloc_context_size=0"}
    )
    assert (diagnosis["host"]["landlock_abi"], diagnosis["layers"]["L3"]["highest"]) == (0, None)
