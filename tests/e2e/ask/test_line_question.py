"""The question about a whole line, on a terminal."""
import contextlib
import json
import signal

import pytest
from terminal import Terminal
from world import CORDON, PATIENCE


@pytest.mark.any_tier
@pytest.mark.parametrize("keys, seconds, status", [("y\x04", 1, 126), ("y\x04es\r", 60, 0)])
def test_half_an_answer_does_not_stop_the_clock(w, keys, seconds, status):
    w.settings(user={"permissions": {"ask": ["Bash(touch *)"]},
                     "cordon": {"askTimeoutSeconds": seconds}})
    with contextlib.closing(Terminal(w)) as terminal:
        run = terminal.start([CORDON, "-c", "touch f"])
        terminal.expect(r"\[yes/no\] ")
        terminal.type(keys)
        assert run.wait(20 * PATIENCE) == status and w.exists("f") == (status == 0)


@pytest.mark.any_tier
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGHUP])
def test_a_line_is_logged_when_a_signal_ends_its_question(w, ending):
    w.settings(user={"permissions": {"ask": ["Bash(touch *)"]}})
    with contextlib.closing(Terminal(w)) as terminal:
        run = terminal.start([CORDON, "-c", "touch f"])
        terminal.expect(r"\[yes/no\] ")
        if ending == signal.SIGINT:
            terminal.type("y\x03")
        else:
            run.send_signal(ending)
        assert run.wait(20 * PATIENCE) == -ending and not w.exists("f")
    record = json.loads(w.read("~/.local/state/cordon/audit.jsonl"))
    assert (record["line"], record["approval"], record["status"]) == (
        "touch f", "declined", 128 + ending)
