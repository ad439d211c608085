"""A hidden file stays hidden under a second name that the host gave it before the run."""
import os

import pytest


def fill(w, directory, count):
    """Enough, near the top, for a search that is cut short to get no deeper."""
    top = w.write(f"{directory}/0").parent
    for number in range(1, count):
        (top / str(number)).touch()


def check_hidden(w, name):
    w.write("plain", "open")
    os.link(w.path("plain"), w.path("plain2"))
    result = w.run(f"cat plain2 {name}")
    if w.tier == "no-broker":
        assert result.returncode == 125 and "another hard link" in result.stderr
    else:
        assert result.stdout == "open" and "hard link" in result.denials[0]["fix"]
    assert [w.query("why", "read", each)["verdict"] for each in (name, "plain2")] == [
        "deny", "allow"]


def test_a_denied_directory_is_searched_far(w):
    fill(w, "~/sec", 400)
    os.link(w.write("~/sec/deep/k", "marker"), w.path("copy"))
    w.sandbox(filesystem={"denyRead": ["~/sec"]})
    check_hidden(w, "copy")


def test_a_tree_too_large_to_search_leaves_room_for_the_next_and_for_its_stores(w):
    fill(w, "~/.config", 11000)
    fill(w, "~/sec", 400)
    os.link(w.write("~/sec/deep/k", "marker"), w.path("copy"))
    os.link(w.write("~/.config/gh/hosts.yml", "marker"), w.path("token"))
    w.sandbox(filesystem={"denyRead": ["~/.config", "~/sec"]})
    assert "marker" not in w.run("cat copy token").stdout
    assert {w.query("why", "read", each)["verdict"] for each in ("copy", "token")} == {"deny"}


@pytest.mark.parametrize("store, secret", [
    (".mozilla", "firefox/a1b2c3d4.default-release/logins.json"),
    (".config/google-chrome", "Profile 2/Network/Cookies"),
    ("snap/brave", "512/.config/BraveSoftware/Brave-Browser/Default/Login Data"),
    (".config/gcloud", "legacy_credentials/u@example.test/adc.json"),
    (".aws", "sso/cache/0123.json")])
def test_a_large_store_is_searched_where_it_keeps_its_secrets(w, store, secret):
    fill(w, f"~/{store}", 40)
    os.link(w.write(f"~/{store}/{secret}", "marker"), w.path("copy"))
    check_hidden(w, "copy")


def test_a_linked_backup_of_a_store_is_hidden_whole(w):
    fill(w, "~/.config/chromium", 40)
    w.write("~/.config/chromium/Default/Local Storage/leveldb/3.log", "marker")
    w.host("cp -al ~/.config/chromium backup; mv backup/Default/Local*/leveldb/3.log backup/log")
    check_hidden(w, "backup/log")


def test_a_deny_around_the_project_hides_the_links_to_the_stores_in_it(w):
    os.link(w.write("~/.ssh/id_ed25519", "marker"), w.path("copy"))
    w.sandbox(filesystem={"denyRead": ["~/"], "allowRead": ["~/proj"]})
    check_hidden(w, "copy")


def test_a_package_managers_links_stay_readable(w):
    os.link(w.write("~/.local/share/pnpm/store/v10/files/00/1", "open"), w.path("index.js"))
    w.sandbox(filesystem={"denyRead": ["~/.local/share"]})
    assert w.ok("cat index.js") == "open"


def doctor_finds_link(w):
    return "another hard link" in " ".join(w.cordon("doctor").stdout.split())


def test_links_within_a_hidden_directory_need_no_broker(w):
    os.link(w.write("~/sec/a", "marker"), w.path("~/sec/b"))
    w.sandbox(filesystem={"denyRead": ["~/sec"]})
    assert not w.refused("cat ~/sec/a ~/sec/b").stdout
    assert not doctor_finds_link(w)
    os.link(w.path("~/sec/a"), w.path("copy"))
    assert w.tier == "no-broker" or doctor_finds_link(w)
    check_hidden(w, "copy")


def test_links_within_a_large_store_need_no_broker(w):
    fill(w, "~/.aws", 40)
    os.link(w.write("~/.aws/a", "marker"), w.write("~/.aws/deep/other").with_name("b"))
    assert not w.refused("cat ~/.aws/a ~/.aws/deep/b").stdout
    assert not doctor_finds_link(w)
