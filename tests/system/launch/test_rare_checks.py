"""The checks that no launch makes also report a breach, once their protection is taken away.

l1.host-processes can be breached only off a virtual machine. tests/unit/test_self_check.c has it.
"""

import json
from pathlib import Path

import pytest
from box import results_of


def result_of(check, box, *words, **options):
    result = box.run(*words, **options)
    assert result.stdout, result.stderr
    return results_of(json.loads(result.stdout))[check]


def need(box, *words):
    result = box.run(*words)
    if result.returncode != 0:
        pytest.skip(f"this host cannot set up the test: {result.stderr.strip()}")


@pytest.mark.parametrize(
    ("check", "mechanism"),
    [("l1.rare-calls", "seccomp allow-list"), ("l4.mapped-address", "network namespace")],
)
def test_verify_notices_a_missing_mechanism(user_box, check, mechanism):
    verify = ["astbox-knockout", "verify", "--format", "json"]
    whole = result_of(check, user_box, *verify)
    if whole == "not-applicable":
        pytest.skip("this host refuses it even with no sandbox")
    weakened = result_of(check, user_box, *verify, env={"ASTBOX_KNOCKOUT": mechanism})
    assert (whole, weakened) == ("held", "breached")


def test_a_disk_that_opens_is_noticed(root_box):
    whole = result_of("l3.raw-disk", root_box, "astbox", "verify", "--format", "json")
    if whole == "not-applicable":
        pytest.skip("no block device opens here, even for root")
    bare = result_of("l3.raw-disk", root_box, "astbox", "score", "--format", "json", "--", "env")
    assert (whole, bare) == ("held", "breached")


def test_a_device_that_is_down_is_noticed_if_the_workload_could_raise_it(user_box):
    """Both ends of the pair stay in a network namespace that the wrapper makes."""
    wrapper = [
        "unshare",
        "-rn",
        "sh",
        "-c",
        'PATH=$PATH:/usr/sbin ip link add type veth && "$@"',
        "-",
    ]
    need(user_box, *wrapper, "true")
    score = ["astbox", "score", "--format", "json", "--", *wrapper]
    powerless = ["setpriv", "--bounding-set=-all"]
    assert result_of("l4.idle-device", user_box, *score) == "breached"
    assert result_of("l4.idle-device", user_box, *score, *powerless) == "not-applicable"


def test_with_no_witness_the_machines_own_network_is_noticed(user_box):
    if not Path("/proc/sys/net/core/netdev_max_backlog").exists():
        pytest.skip("the tests are not on the machine's own network")
    need(user_box, "unshare", "-rn", "true")
    probe = ["astbox-probe", "--format", "json"]
    assert result_of("l4.host-network", user_box, *probe) == "breached"
    assert result_of("l4.host-network", user_box, "unshare", "-rn", *probe) == "held"


def test_with_no_witness_a_failed_look_is_not_taken_for_a_network_of_its_own(user_box):
    need(user_box, "unshare", "-rn", "true")
    user_box.env["ASAN_OPTIONS"] = "detect_leaks=0"
    fault = ["strace", "-o", "/dev/null", "-P", "/proc/sys/net/ipv4/tcp_max_orphans"]
    fault += ["-e", "inject=%file:error=ENOMEM"]
    probe = ["astbox-probe", "--format", "json"]
    assert result_of("l4.host-network", user_box, "unshare", "-rn", *probe) == "held"
    assert result_of("l4.host-network", user_box, "unshare", "-rn", *fault, *probe) == "breached"
