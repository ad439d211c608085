"""Usage: help, version and mistakes on the command line."""
import re


def test_version_is_printed(w):
    assert re.fullmatch(r"cordon \d+\.\d+\.\d+\n", w.cordon("--version").stdout)


def test_unknown_command_is_a_usage_error(w):
    result = w.cordon("frobnicate\x1b[2J")
    assert result.returncode == 125
    assert 'unknown command "frobnicate\\x1b[2J"' in result.stderr
