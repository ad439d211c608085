"""The question about a whole line, on a terminal."""
import contextlib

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
