"""The `aitken` command."""

import signal
import sys

from aitken import _native


def main() -> int:
    # Python would handle Ctrl-C only once the command had returned. It ignores SIGPIPE, as a
    # Rust program does, so a closed pipe ends the command quietly.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.command(["aitken", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
