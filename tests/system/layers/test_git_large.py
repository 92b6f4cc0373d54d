"""A large workspace takes short cuts, and must come to the same end."""

import pytest

PLANT = "mkdir -p {0}/.git/hooks; echo > {0}/.git/hooks/pre-commit"
# Enough entries for the index to be skimmed, with no files behind them.
FILL_INDEX = """
    blob=$(git rev-parse HEAD:file)
    seq -f "100644 $blob\tmany/%g" 3000 | git update-index --index-info
"""


def test_a_workspace_with_dependencies_is_scanned_all_the_same(repository):
    box = repository
    box.write("node_modules/c/package.json")
    box.outside("mkdir -p node_modules/a/b node_modules/c/d; " + PLANT.format("node_modules/c/d"))
    old, new = "node_modules/c/d/.git/hooks/pre-commit", "node_modules/a/b/.git/hooks/pre-commit"
    report = box.reported(f"echo >> {old}; " + PLANT.format("node_modules/a/b"))
    taken = {item["path"] for item in report["quarantined"]}
    assert taken == {str(box.workspace / old), str(box.workspace / new)}


@pytest.mark.parametrize("layout", ["--index-version 2", "--index-version 4", "--split-index"])
@pytest.mark.parametrize("tracked", ["a/.env", "z/.env"])
def test_a_large_index_tells_tracked_secrets_from_others(user_box, layout, tracked):
    box = user_box
    box.make_repository()
    untracked = [".env", "many/.env", "zz/.env"]
    for path in [tracked, ".env.example", *untracked]:
        box.write(path, "secret\n")
    box.outside(f"git add {tracked} .env.example; git commit -qm more")
    box.outside(f"git update-index {layout}")
    box.outside("git config splitIndex.maxPercentChange 100" + FILL_INDEX)
    assert (box.workspace / ".git/index").stat().st_size > 64 * 1024
    assert box.inside(f"grep -l secret {tracked} {' '.join(untracked)}") == f"{tracked}\n"
