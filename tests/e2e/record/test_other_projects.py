"""Nothing that cordon stores gives a command the lines of another project."""
import subprocess

import pytest
from world import wait_until

SEARCH = "grep -rls 'mar[k]er' /home /srv /tmp"


@pytest.mark.parametrize("names", [[], ["XDG_STATE_HOME", "XDG_CACHE_HOME", "XDG_RUNTIME_DIR"]])
def test_no_file_shows_a_line_that_has_run_or_is_running_elsewhere(w, names):
    there = {"cwd": w.write("~/other/old").parent, "env": {name: f"/srv/{name}" for name in names}}
    w.refused("rm old; touch ~/refused # marker", **there)
    w.ok(": marker", "--session", "there", **there)
    w.start("touch started; read go # marker", stdin=subprocess.PIPE, **there)
    wait_until(lambda: w.exists("~/other/started"))
    w.write("~/open", "marker")
    w.sandbox(credentials={"preset": "none"},
              filesystem={"allowRead": ["~/.local/state/cordon/audit.jsonl", "/srv/*/cordon/*"]})
    assert "cordon/audit.jsonl" in w.host(SEARCH + " || :")
    assert w.cordon("-c", SEARCH).stdout.split() == [str(w.path("~/open"))]
