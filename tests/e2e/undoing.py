"""What the tests of `cordon diff` and `cordon undo` share."""
import contextlib
import json

import namespaces
from world import INSIDE

STORE = "~/.local/state/cordon/undo"


def tree(w, *tops, without=()):
    """Every entry's type, mode, time, content and links, even where its owner may not look."""
    result = w.execute(["python3", "-BS", INSIDE / "tree_state.py", *(tops or ["."])],
                       preexec_fn=namespaces.keep_capabilities)
    assert result.returncode == 0, result.stderr
    return {path: {key: value for key, value in entry.items() if key not in without}
            for path, entry in json.loads(result.stdout).items()}


@contextlib.contextmanager
def own_disk(path, size):
    path.mkdir(parents=True, exist_ok=True)
    namespaces.mount("tmpfs", path, "tmpfs", data=f"size={size}")
    try:
        yield path
    finally:
        namespaces.unmount(path)


def undo(w, *arguments, status=0, **options):
    result = w.cordon("undo", "--json", *arguments, **options)
    assert result.returncode == status, result.stderr
    return {**json.loads(result.stdout), "stderr": result.stderr}


def changes(w, *arguments):
    """{path from the project: kind of change}"""
    return {each["path"].removeprefix(f"{w.project}/"): each["change"]
            for each in w.query("diff", *arguments)["changes"]}


def marked(w, answer, field, value=True):
    return sorted(each["path"].removeprefix(f"{w.project}/") for each in answer["changes"]
                  if each[field] == value)


def goes_back_and_forth(w, line):
    first = tree(w)
    w.ok(line)
    second = tree(w)
    assert second != first
    undone = undo(w)
    assert tree(w) == first
    undo(w, undone["id"])
    assert tree(w) == second
    undo(w)
    assert tree(w) == first
