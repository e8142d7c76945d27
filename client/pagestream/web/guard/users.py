"""Refuses the machine's other users at a gateway that acts in one user's name."""

import os
import sys
from pathlib import Path

from starlette.types import Scope

from pagestream.web import problems


def owner(client_port: int, server_port: int) -> int | None:
    """Return the user at the other end of a loopback connection, which Linux lists."""
    ends = [f"{client_port:04X}", f"{server_port:04X}"]
    for table in Path("/proc/net").glob("tcp*"):
        for line in table.read_text().splitlines():
            # A socket that has been closed has no inode, and is listed as root's.
            row = line.split() if f":{ends[0]} " in line else []
            if [end[-4:] for end in row[1:3]] == ends and row[9] != "0":
                return int(row[7])
    return None


def check_user(scope: Scope) -> None:
    """Raise unless the caller is this user or root. Only Linux can tell."""
    user = owner(scope["client"][1], scope["server"][1])
    if sys.platform == "linux" and user not in (0, os.getuid()):
        raise problems.forbidden("this gateway is another user's; run `pagestream web` yourself")
