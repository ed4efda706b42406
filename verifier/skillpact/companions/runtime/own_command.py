"""The words with which a host or a harness starts this program."""

import sys

# -P: it is started in a project, whose files must not be importable.
OWN_COMMAND = (sys.executable, "-P", "-m", "skillpact.cli")
