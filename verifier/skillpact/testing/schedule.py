"""Runs a skill's cases side by side, with the results of running them in order.

The cases of a wave each get a copy of the work folder, and their results are accepted in order.
The first one that depended on something which an earlier one changed ends the wave. The accepted
changes are merged, and the next wave starts from there.
"""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from enum import Enum, auto
from itertools import islice, takewhile
from typing import NamedTuple

from skillpact.environment.slots import Slots
from skillpact.environment.workspace import Changes, Entry, Listing, Workspace, changes_between
from skillpact.sandbox.command import Cancelled
from skillpact.skill.contract import Case
from skillpact.testing.case_runner import Attempt, CaseRun
from skillpact.testing.conditions import Conditions
from skillpact.testing.context import TestEnvironment
from skillpact.testing.paths_used import PathsUsed
from skillpact.testing.results import CaseResult

_SECONDS_TO_COPY_AN_ENTRY = 1e-4
_BYTES_COPIED_A_SECOND = 5e8
_NEGLIGIBLE_SECONDS = 0.015
_BYTES_IN_ALL_COPIES = 2**30


class Overloaded(Exception):
    """A case hit a limit while other commands ran, and may have changed the shared folder."""


class StartOver(Exception):
    """A case must run under other conditions, in the folder as the earlier ones left it."""

    def __init__(self, earlier_results: Sequence[CaseResult], conditions: Conditions) -> None:
        self.earlier_results, self.conditions = earlier_results, conditions


class _Decision(Enum):
    ACCEPT = auto()
    RUN_AGAIN = auto()
    RUN_ALONE = auto()


class _Trial(NamedTuple):
    attempt: Attempt
    was_crowded: bool
    paths_used: PathsUsed
    copy: Workspace
    changes: Changes

    def decision(self, earlier: Changes, existing: Listing, *, follows_changes: bool) -> _Decision:
        """A failure after any change is in doubt: the work folder's own time is not compared."""
        is_in_doubt = follows_changes and bool(self.attempt.result.failures)
        if is_in_doubt or self.paths_used.is_affected_by(earlier, self.changes, existing):
            return _Decision.RUN_AGAIN
        can_merge = all(entry is None or entry.can_be_copied for entry in self.changes.values())
        is_suspect = self.attempt.was_stopped and self.was_crowded
        return _Decision.ACCEPT if can_merge and not is_suspect else _Decision.RUN_ALONE


class Schedule:
    """Runs one skill's cases in waves."""

    def __init__(
        self,
        environment: TestEnvironment,
        workspace: Workspace,
        pristine: Listing,
        slots: Slots,
        on_result: Callable[[], None],
        conditions: Conditions,
    ) -> None:
        self.results: list[CaseResult] = []
        self._environment, self._workspace, self._pristine = environment, workspace, pristine
        self._slots, self._on_result, self._conditions = slots, on_result, conditions
        self._wants_looks = not environment.contract.reach("write").is_empty
        # What went out on the network cannot be done a second time without harm.
        self._can_start_over = True

    def run(self, cases: Sequence[Case]) -> None:
        next_wave_at, patience = 0, 1
        while (done := len(self.results)) < len(cases):
            wave = self._next_wave(cases) if done >= next_wave_at else []
            if len(wave) < 2:
                self._run_in_place(cases[done])
                continue
            if self._run_wave(wave, is_last=done + len(wave) == len(cases)) is _Decision.RUN_ALONE:
                with self._slots.all():
                    self._accept(self._case_run(cases[len(self.results)]).run())
            if len(self.results) - done < 2:  # cases that build on each other: try ever more rarely
                next_wave_at, patience = done + patience, patience * 3

    def _next_wave(self, cases: Sequence[Case]) -> list[Case]:
        environment, listing = self._environment, self._workspace.listing
        if (
            self._slots.count < 2
            or not environment.session.machine.can_trace
            or environment.is_skill_writable
        ):
            return []
        affordable = max(_NEGLIGIBLE_SECONDS, self.results[-1].seconds / 2 if self.results else 0)
        affordable -= len(listing) * _SECONDS_TO_COPY_AN_ENTRY
        if affordable < 0 or not all(entry.can_be_copied for entry in listing.values()):
            return []
        size = sum(entry.size + 4096 for entry in listing.values())
        if size / _BYTES_COPIED_A_SECOND > affordable:
            return []
        offline = takewhile(
            lambda case: not case.uses_network, islice(cases, len(self.results), None)
        )
        return list(islice(offline, max(self._slots.count, _BYTES_IN_ALL_COPIES // size)))

    def _case_run(
        self,
        case: Case,
        copy: Workspace | None = None,
        paths_used: PathsUsed | None = None,
        cancel: threading.Event | None = None,
    ) -> CaseRun:
        return CaseRun(
            self._environment,
            case,
            copy or self._workspace,
            self._pristine,
            self._conditions if self._can_start_over else self._conditions.for_one_run_only(),
            paths_used=paths_used,
            cancel=cancel,
        )

    def _accept(self, attempt: Attempt) -> None:
        if attempt.needs and self._can_start_over:
            raise StartOver(self.results, attempt.needs)
        self.results.append(attempt.result)
        self._on_result()

    def _run_in_place(self, case: Case) -> None:
        self._can_start_over &= not case.uses_network
        with self._slots.one() as was_crowded:
            attempt = self._case_run(case).run()
            if attempt.was_stopped and was_crowded() and self._can_start_over:
                raise Overloaded
        self._accept(attempt)

    def _run_wave(self, wave: list[Case], *, is_last: bool) -> _Decision:
        """Returns the decision on the last case that it looked at."""
        cancel, existing = threading.Event(), self._workspace.listing
        to_merge: list[_Trial] = []
        earlier: dict[str, Entry | None] = {}
        pool = ThreadPoolExecutor(self._slots.count)
        try:
            futures = [
                pool.submit(self._try, case, self._wants_looks and index > 0, cancel)
                for index, case in enumerate(wave)
            ]
            for trial in (future.result() for future in futures):
                decision = trial.decision(earlier, existing, follows_changes=bool(to_merge))
                if decision is not _Decision.ACCEPT:
                    break
                self._accept(trial.attempt)
                to_merge += [trial] if trial.changes else []
                earlier |= trial.changes
        finally:
            cancel.set()
            pool.shutdown(cancel_futures=True)
        self._wants_looks |= bool(earlier)
        if to_merge and not (is_last and decision is _Decision.ACCEPT):
            for trial in to_merge:
                self._workspace.absorb(trial.copy, trial.changes)
            self._workspace.rescan()
        for future in futures:
            if not future.cancelled() and not future.exception():
                future.result().copy.discard()
        return decision

    def _try(self, case: Case, wants_looks: bool, cancel: threading.Event) -> _Trial:
        paths_used = PathsUsed(wants_looks=wants_looks)
        with self._slots.one() as was_crowded:
            copy = self._workspace.copy(self._environment.session.new_path("work"))
            before = copy.listing
            run = self._case_run(case, copy, paths_used, cancel)
            try:
                attempt, crowded = run.run(), was_crowded()
            except Cancelled:
                copy.discard()
                raise
        changes = changes_between(before, copy.listing)
        if not changes:
            copy.discard()
        return _Trial(attempt, crowded, paths_used, copy, changes)
