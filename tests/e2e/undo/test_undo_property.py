"""Random changes, then undo, give the first tree again; undoing the undo gives the second.

tests/slow/undo-seeds tries many more seeds.
"""
import os

import pytest
from undoing import goes_back_and_forth, tree, undo
from world import INSIDE

pytestmark = pytest.mark.needs("undo")
SEEDS = range(int(os.environ.get("CORDON_TEST_SEEDS", 2)))


def random_changes(seed, count, elsewhere=""):
    return f"python3 -BS {INSIDE}/random_changes.py {seed} {count} {elsewhere}"


def first_tree(w, seed):
    w.host(random_changes(f"first-{seed}", 150))
    return tree(w)


@pytest.mark.parametrize("seed", SEEDS)
def test_undo_gives_the_first_tree_and_undoing_that_gives_the_second(w, seed):
    first_tree(w, seed)
    goes_back_and_forth(w, random_changes(seed, 60))


@pytest.mark.parametrize("seed", SEEDS)
def test_runs_are_undone_one_by_one_or_all_at_once(w, seed):
    # While the store holds a removed name of a file, that counts among its links.
    first, trees = first_tree(w, seed), []
    for run in range(3):
        trees.append(tree(w, without=["links"]))
        w.ok(f"touch run{run}; " + random_changes(f"{seed}-{run}", 25))
    last = tree(w, without=["links"])
    together = undo(w, "--since", "1h")
    assert len(together["runs"]) == 3 and tree(w) == first
    undo(w, together["id"])
    assert tree(w, without=["links"]) == last
    for expected in reversed(trees):
        undo(w)
        assert tree(w, without=["links"]) == expected
    assert tree(w) == first


@pytest.mark.parametrize("seed", SEEDS)
def test_what_goes_to_the_temp_directory_and_is_changed_there_comes_back(w, seed):
    # It comes back as a copy, and so apart from its other names.
    w.host(random_changes(f"first-{seed}", 150) + "; chmod -R u+rwX .")
    w.host("find . ! -type d -links +1 -delete")
    first = tree(w)
    w.ok(random_changes(seed, 40, '"$TMPDIR"'))
    answer = undo(w, "--dry-run", "--force")
    if not all(each["kept"] for each in answer["changes"]):
        pytest.skip("a directory that could not be listed went out of sight")
    undo(w)
    assert tree(w, without=["links"]) == {
        path: {key: value for key, value in entry.items() if key != "links"}
        for path, entry in first.items()}
