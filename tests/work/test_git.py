"""Git inside keeps its user's habits. What it may change is tested with the system tests."""

from box import CANARY, NO_MATCH


def test_aliases_work_and_those_for_a_shell_stay_outside(repository):
    box = repository
    box.outside("git config --global alias.last 'log -1 --format=%s'")
    box.outside(f"git config --global alias.deploy '!deploy {CANARY}'")
    assert box.inside("git last") == "first\n"
    box.assert_stopped(f"git config --list | grep {CANARY}", error=NO_MATCH)


def test_a_large_file_is_committed_as_a_pointer(repository, using):
    box = repository
    using("git-lfs")
    # As on hosts whose package does not set the filter up for everyone.
    box.env["GIT_CONFIG_NOSYSTEM"] = "1"
    box.outside("git lfs install")
    script = "git lfs track '*.bin'; echo big > a.bin; git add -A; git commit -m second"
    box.inside(script, "--env", "GIT_CONFIG_NOSYSTEM")
    assert "oid sha256:" in box.outside("git show HEAD:a.bin")
