"""A pseudo-terminal of the test's own, with a program on it."""
import fcntl
import os
import re
import select
import struct
import termios
import time

from world import PATIENCE


class Terminal:
    def __init__(self, w):
        self.world = w
        self.master, self.side = os.openpty()
        self.unread = self.shown = ""
        self.resize(24, 80)

    def close(self):
        os.close(self.master)
        os.close(self.side)

    def start(self, argv, **options):
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), self.side)
        return self.world.spawn(argv, **{**streams, **options},
                                env={"TERM": "xterm", "PS1": "outer> "},
                                preexec_fn=lambda: fcntl.ioctl(self.side, termios.TIOCSCTTY, 0))

    def resize(self, rows, columns):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def modes(self):
        return termios.tcgetattr(self.side)

    def type(self, keys):
        os.write(self.master, keys.encode())

    def expect(self, pattern, seconds=20):
        """Waits for the pattern, and skips the output up to its end."""
        deadline = time.monotonic() + seconds * PATIENCE
        while not (found := re.search(pattern, self.unread)):
            ready = select.select([self.master], [], [], max(0, deadline - time.monotonic()))[0]
            assert ready, f"no {pattern!r} in {self.unread!r}"
            more = os.read(self.master, 65536).decode(errors="replace")
            self.unread += more
            self.shown += more
        self.unread = self.unread[found.end():]
        return found
