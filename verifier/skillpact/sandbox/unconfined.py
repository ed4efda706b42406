"""Runs a command with no sandbox at all. Only the user's explicit choice leads here."""

from skillpact.sandbox.command import Command, Outcome
from skillpact.sandbox.supervisor import Supervisor


class Unconfined:
    """The launcher that uses no sandbox."""

    def __init__(self, supervisor: Supervisor) -> None:
        self._supervisor = supervisor

    def run(self, command: Command) -> Outcome:
        moved = [m for m in command.view.mounts.values() if m.target.startswith("/skillpact/")]
        moved.sort(key=lambda mount: len(mount.target), reverse=True)

        def on_host(text: str) -> str:
            for source, target, _ in moved:
                text = text.replace(target, source)
            return text

        argv = [on_host(word) for word in command.argv]
        environment = {name: on_host(value) for name, value in command.environment.items()}
        try:
            return self._supervisor.run(command, argv, environment, cwd=on_host(command.cwd))
        except ValueError as error:  # a NUL character, or "=" in a variable's name
            return self._supervisor.not_started(f"cannot start: {error}")
