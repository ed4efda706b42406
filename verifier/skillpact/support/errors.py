"""The ways a command can end early. Each has its own exit status."""


class Stop(Exception):
    """Ends a command with a message that names the cause and the fix."""

    exit_status: int


class Refusal(Stop):
    """The request is understood, but the files do not allow it."""

    exit_status = 1


class UsageError(Stop):
    """The arguments or the Action's inputs are wrong."""

    exit_status = 2


class MachineError(Stop):
    """This machine cannot do the work."""

    exit_status = 3
