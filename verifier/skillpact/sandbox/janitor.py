"""A private folder and the commands under way, cleared away however the verifier ends."""

import subprocess
import tempfile
import threading
from itertools import count
from pathlib import Path

# The shell reads the list of live process groups until we close its input or die. A sandbox that
# is just starting can have left its group, and not yet asked to die with its parent. Its mounts
# give it away, and once the folder is gone no more can start.
_SCRIPT = """
trap '' INT TERM HUP
while read -r line; do groups=$line; done
if [ "$groups" != closed ]; then
  for group in $groups; do kill -KILL "-$group"; done
  rm -rf -- "$1"
  kill -KILL $(grep -lF "/${1##*/}/" /proc/[0-9]*/mountinfo | cut -d/ -f3)
fi
rm -rf -- "$1" || { sleep 1; chmod -R u+rwx -- "$1"; rm -rf -- "$1"; }
"""


class Janitor:
    """Removes the private folder and ends leftover commands."""

    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="skillpact-")).resolve()
        self._numbers = count()
        self._groups: set[int] = set()
        self._lock = threading.Lock()
        self._shell = subprocess.Popen(
            ["/bin/sh", "-c", _SCRIPT, "skillpact-janitor", self.folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env={"PATH": "/usr/bin:/bin"},
            cwd="/",
            bufsize=0,
            start_new_session=True,
        )

    def new_path(self, purpose: str) -> Path:
        return self.folder / f"{purpose}-{next(self._numbers)}"

    def note(self, group: int, *, is_live: bool) -> None:
        with self._lock:
            (self._groups.add if is_live else self._groups.discard)(group)
            if self._shell.stdin and not self._shell.stdin.closed:
                self._shell.stdin.write(f"{' '.join(map(str, self._groups))}\n".encode())

    def close(self) -> None:
        with self._lock:
            self._shell.communicate(None if self._groups else b"closed\n")
