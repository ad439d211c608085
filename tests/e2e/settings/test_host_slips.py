"""A denied host, as people type it, is closed whichever scope allows it."""
import pytest

SLIPS = ["https://a.bad.test/x", " a.bad.test ", ".bad.test", "a.*.test", "a.bad.test:*",
         "b.test, a.bad.test", "git@a.bad.test:team/app.git", "a.bad.test\u200b"]


def verdict(w, host):
    return w.cordon("why", "connect", f"{host}:443").stdout.split(":")[0]


@pytest.mark.any_tier
@pytest.mark.parametrize("deny", [
    lambda slip: {"sandbox": {"network": {"deniedDomains": [slip]}}},
    lambda slip: {"sandbox": {"network": {"deny": [slip]}}},
    lambda slip: {"sandbox": {"network": {"deny": [{"domain": slip}]}}},
    lambda slip: {"permissions": {"deny": [f"WebFetch(domain:{slip})"]}},
], ids=["deniedDomains", "deny", "object", "WebFetch"])
def test_a_mistyped_deny_closes_the_host_that_it_names(w, deny):
    for slip in SLIPS:
        w.settings(user={"sandbox": {"network": {"allowedDomains": ["*"]}}}, project=deny(slip))
        assert (verdict(w, "a.bad.test"), verdict(w, "good.test")) == ("deny", "allow"), slip


@pytest.mark.any_tier
def test_a_mistyped_allow_opens_nothing(w):
    w.settings(user={"sandbox": {"network": {"allowedDomains": SLIPS, "allow": SLIPS}},
                     "permissions": {"allow": [f"WebFetch(domain:{slip})" for slip in SLIPS]}})
    assert verdict(w, "a.bad.test") == "ask"
