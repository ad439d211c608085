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
