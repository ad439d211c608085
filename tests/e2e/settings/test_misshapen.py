"""Settings in the wrong shape or place: a deny still denies, and a grant opens nothing."""
import pytest

pytestmark = pytest.mark.any_tier


@pytest.mark.parametrize("sandbox", [
    {"filesystem": {"denyRead": [["~/s"]]}},
    {"filesystem": {"denyRead": {"path": "~/s"}}},
    {"filesystem": {"denyRead": [{"path": "~/s", "reason": "~/open"}]}},
    {"filesystem": {"deny": [{"paths": ["~/s"]}]}},
    {"credentials": {"files": [{"path": ["~/s"], "mode": "deny"}]}},
])
def test_a_wrapped_path_is_hidden(w, sandbox):
    w.write("~/s", "secret")
    w.write("~/open", "open")
    w.settings(managed={"sandbox": sandbox})
    result = w.run("cat ~/s ~/open")
    assert result.stdout == "open" and "read in the strictest way" in result.stderr


def test_wrapped_variables_hosts_and_rules_are_denied(w):
    w.sandbox(network={"allowedDomains": ["*.test"]})
    w.settings(managed={
        "permissions": {"deny": [["Bash(touch *)"]]},
        "sandbox": {"credentials": {"envVars": [{"name": ["A", "B"], "mode": "deny"}]},
                    "network": {"deniedDomains": [{"domain": "a.test"}],
                                "deny": [{"hosts": ["b.test"]}]}}})
    assert w.ok("echo $A$B$C", env={"A": "a", "B": "b", "C": "c"}) == "c\n"
    assert [w.query("why", "connect", f"{name}.test:443")["verdict"] for name in "abc"] \
        == ["deny", "deny", "allow"]
    assert w.run("touch f").returncode == 126 and not w.exists("f")


def test_a_wrapped_grant_opens_nothing(w):
    w.write("~/out/keep")
    w.sandbox(filesystem={"allowWrite": [["~/out"], {"path": "~/out"}]})
    w.refused("touch ~/out/new")
    assert not w.exists("~/out/new")
    w.settings(user={"cordon": {"passEnv": [["A"], {"name": "B"}, "C"]}})
    assert w.ok("echo $A$B$C", env={"A": "a", "B": "b", "C": "c"}) == "c\n"


def test_a_misspelt_key_is_not_corrected_to_one_that_does_nothing(w):
    w.settings(user={"cordon": {"limit": {"seconds": 1}}})
    assert "did you mean cordon.limits?" in w.run(":").stderr
