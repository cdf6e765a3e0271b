"""Serves a folder as the private repository acme/tiny until its input ends. Prints its address and token."""

import sys
from pathlib import Path

from mock_hub import MockHub

with MockHub({"acme/tiny": Path(sys.argv[1])}) as hub:
    hub.faults.private = True
    hub.branches.add("v2")
    print(hub.url, hub.TOKEN, flush=True)
    sys.stdin.read()
