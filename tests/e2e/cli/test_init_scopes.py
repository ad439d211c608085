"""Where `cordon init` saves what it proposes."""
import pytest

pytestmark = pytest.mark.any_tier


def test_a_deny_for_a_home_path_holds_in_every_project(w):
    w.sandbox(credentials={"preset": "none"})
    w.write("~/.aws/credentials", "marker")
    w.write(".env", "API_KEY=marker\n")
    elsewhere = {"cwd": w.write("~/other/.env", "API_KEY=marker\n").parent}
    assert w.ok("cat ~/.aws/credentials", **elsewhere) == "marker"
    w.query("init", "--yes")
    user, local = (w.read(w.settings_files[scope]) for scope in ("user", "local"))
    assert ".aws" in user and ".aws" not in local
    w.refused("cat ~/.aws/credentials", **elsewhere)
    w.refused("cat .env")
    w.ok("cat .env", **elsewhere)
