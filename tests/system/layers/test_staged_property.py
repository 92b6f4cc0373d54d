"""Random edits, staged and applied, give the same tree as the same edits made directly."""

import random

import pytest
from edits import CHANGING, MAKING, REMOVING, SEEDS, random_script
from staged import CAPPED, STAGED, TMPFS_HAS_ATTRIBUTES, apply, tree_of


@pytest.mark.parametrize("seed", SEEDS)
def test_staged_edits_equal_direct_ones(box, seed):
    chance = random.Random(seed)
    direct = box.top / "direct"
    box.outside(random_script(chance, MAKING, 150))
    box.outside(f"cp -a . {direct}")
    before = tree_of(box.workspace)
    script = random_script(chance, MAKING + CHANGING + REMOVING + ["rename"], 200)

    endings = box.outside(script, cwd=direct)
    assert box.inside(script, *(CAPPED if seed % 2 and TMPFS_HAS_ATTRIBUTES else STAGED)) == endings
    assert tree_of(box.workspace) == before != tree_of(direct)
    apply(box)
    assert tree_of(box.workspace) == tree_of(direct)
