"""Usage: help, version and mistakes on the command line."""
import re

from world import CORDON


def test_version_is_printed(w):
    assert re.fullmatch(r"cordon \d+\.\d+\.\d+\n", w.cordon("--version").stdout)


def test_unknown_command_is_a_usage_error(w):
    result = w.cordon("frobnicate\x1b[2J")
    assert result.returncode == 125
    assert 'unknown command "frobnicate\\x1b[2J"' in result.stderr


def test_sessions_can_be_listed_while_the_settings_are_broken(w):
    for scope in "user", "managed":
        w.write(w.settings_files[scope], "{")
    assert w.query("session", "list") == {"sessions": []}


def test_a_report_follows_no_planted_link_however_deep_the_directory(w):
    w.write("~/kept", "mine")
    descend = f"for _ in $(seq 20); do mkdir -p {'d' * 250}; cd {'d' * 250}; done"
    result = w.execute(["bash", "-c", f"{descend}; ln -s ~/kept r; "
                        f"{CORDON} --project ~/proj --report r -c :"])
    assert w.read("~/kept") == "mine" and result.returncode == 125
