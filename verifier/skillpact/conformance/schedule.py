"""Runs a skill's cases side by side, with the results of running them in order.

The cases of a wave each get a copy of the work folder, and their results are accepted in order.
The first one that depended on something which an earlier one changed ends the wave. The accepted
changes are merged, and the next wave starts from there.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice, takewhile
from typing import NamedTuple

from skillpact.conformance.audit.noise import runtime_cache_of
from skillpact.conformance.case_runner import Attempt, CaseRun
from skillpact.conformance.footprint import Footprint
from skillpact.conformance.results import CaseResult
from skillpact.conformance.slots import Slots
from skillpact.conformance.stage import Stage
from skillpact.conformance.workspace import Changes, Entry, Listing, Workspace, changes_between
from skillpact.skill.contract import Case

_SECONDS_TO_COPY_AN_ENTRY = 1e-4
_BYTES_COPIED_A_SECOND = 5e8
_NEGLIGIBLE_SECONDS = 0.015
_BYTES_IN_ALL_COPIES = 2**30


class Overloaded(Exception):
    """A case hit a limit while others ran, and has already changed the shared folder."""


class _Trial(NamedTuple):
    attempt: Attempt
    was_crowded: bool
    footprint: Footprint
    copy: Workspace
    changes: Changes


class Schedule:
    def __init__(self, stage: Stage, workspace: Workspace, pristine: Listing, slots: Slots) -> None:
        self._stage, self._workspace, self._pristine, self._slots = (
            stage,
            workspace,
            pristine,
            slots,
        )
        may_write = stage.contract.reach("write")
        self._wants_looks = may_write.is_unlimited or bool(may_write.entries)
        self._latest_seconds = 0.0
        self._must_run_alone = False
        self._has_used_network = False

    def run(self, cases: Sequence[Case], on_result: Callable[[], None]) -> list[CaseResult]:
        results: list[CaseResult] = []
        in_order, patience = 0, 1
        while len(results) < len(cases):
            remaining = islice(cases, len(results), None)
            wave = [] if in_order or self._must_run_alone else self._next_wave(remaining)
            done = len(results)
            if len(wave) > 1:
                batch = self._run_wave(wave, is_last=done + len(wave) == len(cases))
            else:
                batch = iter([self._run_in_place(cases[done])])
            for result in batch:
                results.append(result)
                self._latest_seconds = result.seconds
                on_result()
            if len(wave) < 2:
                in_order = max(0, in_order - 1)
            elif len(results) - done < 2:  # cases that build on each other: try ever more rarely
                in_order, patience = patience - 1, patience * 3
        return results

    def _next_wave(self, remaining: Iterator[Case]) -> list[Case]:
        stage, listing = self._stage, self._workspace.listing
        if self._slots.count < 2 or not stage.bench.machine.can_trace or stage.is_skill_writable:
            return []
        affordable = max(_NEGLIGIBLE_SECONDS, self._latest_seconds / 2)
        affordable -= len(listing) * _SECONDS_TO_COPY_AN_ENTRY
        if affordable < 0 or not all(entry.can_be_copied for entry in listing.values()):
            return []
        size = sum(entry.size + 4096 for entry in listing.values())
        if size / _BYTES_COPIED_A_SECOND > affordable:
            return []
        offline = takewhile(lambda case: not case.uses_network, remaining)
        return list(islice(offline, max(self._slots.count, _BYTES_IN_ALL_COPIES // size)))

    def _run_in_place(self, case: Case) -> CaseResult:
        run = CaseRun(self._stage, case, self._workspace, self._pristine).run
        self._has_used_network |= case.uses_network
        if self._must_run_alone:
            self._must_run_alone = False
            with self._slots.all():
                return run().result
        with self._slots.one() as was_crowded:
            attempt = run()
            # What went out on the network cannot be done a second time without harm.
            if attempt.was_stopped and was_crowded() and not self._has_used_network:
                raise Overloaded
            return attempt.result

    def _run_wave(self, wave: list[Case], *, is_last: bool) -> Iterator[CaseResult]:
        cancel, existing = threading.Event(), self._workspace.listing
        accepted: list[_Trial] = []
        earlier: dict[str, Entry | None] = {}
        with ThreadPoolExecutor(self._slots.count) as pool:
            futures = [
                pool.submit(self._try, case, self._wants_looks and index > 0, cancel)
                for index, case in enumerate(wave)
            ]
            try:
                for trial in (future.result() for future in futures):
                    if not self._can_accept(trial, earlier, existing):
                        break
                    accepted.append(trial)
                    earlier |= trial.changes
                    yield trial.attempt.result
            finally:
                cancel.set()
                pool.shutdown(cancel_futures=True)
        self._wants_looks |= bool(earlier)
        if earlier and not (is_last and len(accepted) == len(wave)):
            for trial in accepted:
                self._workspace.absorb(trial.copy, trial.changes)
            self._workspace.rescan()
        for future in futures:
            if not future.cancelled() and not future.exception():
                future.result().copy.discard()

    def _can_accept(self, trial: _Trial, earlier: Changes, existing: Listing) -> bool:
        is_affected = trial.footprint.is_affected_by(earlier, trial.changes, existing)
        can_merge = all(entry is None or entry.can_be_copied for entry in trial.changes.values())
        is_suspect = trial.attempt.was_stopped and trial.was_crowded
        self._must_run_alone = not is_affected and (is_suspect or not can_merge)
        return not is_affected and not self._must_run_alone

    def _try(self, case: Case, wants_looks: bool, cancel: threading.Event) -> _Trial:
        footprint = Footprint(wants_looks=wants_looks)
        with self._slots.one() as was_crowded:
            copy = self._workspace.copy(self._stage.bench.new_path("work"))
            before = copy.listing
            run = CaseRun(
                self._stage, case, copy, self._pristine, footprint=footprint, cancel=cancel
            )
            attempt, crowded = run.run(), was_crowded()
        # Once a runtime's cache is there, what later cases add to it changes no verdict.
        changes = {
            path: entry
            for path, entry in changes_between(before, copy.listing).items()
            if runtime_cache_of(path) not in before
        }
        if not changes:
            copy.discard()
        return _Trial(attempt, crowded, footprint, copy, changes)
