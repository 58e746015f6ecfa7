"""Drives a headless Chromium over its DevTools pipe, which needs no driver and opens no port."""

import json
import os
import subprocess
import threading
from pathlib import Path

FLAGS = [
    "--headless",
    "--remote-debugging-pipe",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]

# Chromium reads commands from descriptor 3, and answers on 4.
ON_PIPES = 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1'

# A browser that hangs is ended after this many seconds, which fails the test that waits for it.
PATIENCE = 120


class Browser:
    def __init__(self, program: str, profile: Path) -> None:
        # Chromium refuses to start its sandbox as root.
        as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
        command = ["sh", "-c", ON_PIPES, "sh", program, *FLAGS, *as_root]
        self.process = subprocess.Popen(
            [*command, f"--user-data-dir={profile}"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        self.events, self.unread, self.session = [], b"", {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        self.call("Page.enable")
        self.call("Network.enable")

    def _receive(self) -> dict:
        watchdog = threading.Timer(PATIENCE, self.process.kill)
        watchdog.start()
        try:
            while b"\0" not in self.unread:
                arrived = self.process.stdout.read1()
                assert arrived, "the browser has ended"
                self.unread += arrived
        finally:
            watchdog.cancel()
        message, self.unread = self.unread.split(b"\0", 1)
        return json.loads(message)

    def call(self, method: str, **params: object) -> dict:
        command = {"id": 1, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(command).encode() + b"\0")
        self.process.stdin.flush()
        while "id" not in (message := self._receive()):
            self.events.append(message)
        assert "error" not in message, message
        return message["result"]

    def open(self, page: Path | str, width: int) -> list[str]:
        """Loads a file or an address in a window of this width, and returns what it requested."""
        window = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **window)
        self.events.clear()
        self.call("Page.navigate", url=page if isinstance(page, str) else page.as_uri())
        while not any(event["method"] == "Page.loadEventFired" for event in self.events):
            self.events.append(self._receive())
        requests = [
            event for event in self.events if event["method"] == "Network.requestWillBeSent"
        ]
        return [event["params"]["request"]["url"] for event in requests]

    def evaluate(self, expression: str) -> object:
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def close(self) -> None:
        # The browser ends when its pipe of commands does.
        self.process.communicate(timeout=PATIENCE)
