"""What is denied in a main checkout or superproject leaves the checkout's own git working."""
import pytest


@pytest.mark.parametrize("add, place", [
    ("worktree add -q", ".claude/worktrees/a"),
    ("worktree add -q", "~/a"),
    ("-c protocol.file.allow=always submodule add -q $PWD", "lib"),
], ids=["nested", "sibling", "submodule"])
def test_a_name_at_any_depth_spares_the_git_directory(w, add, place):
    w.git_init()
    w.host(f"git {add} {place}")
    denies = ["Read(logs/**)", "Read(config)", "Read(**/*.lock)", "Read(**/.git/notes)"]
    w.settings(local={"permissions": {"deny": denies}})
    hidden = [str(w.write(name, "marker")) for name in ("logs/a", "api/config", ".git/notes")]
    assert "marker" not in w.run(f"cat {' '.join(hidden)}", cwd=w.path(place)).stdout
    w.ok("touch f && git add f && git commit -qm second && git rebase -qf @~", cwd=w.path(place))
    assert w.host("git log --format=%s", cwd=w.path(place)) == "second\nfirst\n"
