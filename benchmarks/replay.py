"""Replays a repository's history, and prints what each commit to an existing skill widens.

Usage: python benchmarks/replay.py CLONE [--list]. It checks out each commit, so give it a clone
of its own. A line of JSON is printed for each commit; with --list, without the verifier's answer.
"""

import json
import os
import subprocess
import sys

from skillpact.gate.check import check
from skillpact.gate.request import BaseRevision, Request, Threshold

MAX_LINES = 1500  # of a commit's changes to those skills, so that a reader can label it


def git(*words: str) -> str:
    return subprocess.run(["git", *words], check=True, capture_output=True, text=True).stdout


def skills_at(commit: str) -> set[str]:
    paths = git("ls-tree", "-r", "--name-only", commit).splitlines()
    return {path.removesuffix("/SKILL.md") for path in paths if path.endswith("/SKILL.md")}


def edited_skills(commit: str) -> list[str]:
    """Those that are there before and after it. None for a commit that is too large."""
    rows = git("diff", "--numstat", "--no-renames", f"{commit}^", commit).splitlines()
    sizes = {
        row.split("\t")[2]: sum(int(n) for n in row.split("\t")[:2] if n != "-") for row in rows
    }
    lasting = skills_at(commit) & skills_at(f"{commit}^")
    own = {path: skill for path in sizes for skill in lasting if path.startswith(f"{skill}/")}
    return sorted(set(own.values())) if sum(sizes[path] for path in own) <= MAX_LINES else []


def widenings(commit: str, skills: list[str]) -> list[str]:
    git("checkout", "--quiet", "--force", commit)
    threshold = Threshold(allows_uncontracted=True)
    report = check(Request(tuple(skills), threshold=threshold, base=BaseRevision(f"{commit}^")))
    return [
        f"{c.message} ({c.place})" for skill in report.skills for c in skill.changes if c.widens
    ]


def main() -> None:
    os.chdir(sys.argv[1])
    for commit in git("rev-list", "--no-merges", "--min-parents=1", "origin/HEAD").split():
        if skills := edited_skills(commit):
            answer = {} if "--list" in sys.argv else {"widenings": widenings(commit, skills)}
            print(json.dumps({"commit": commit[:10], "skills": skills, **answer}), flush=True)


if __name__ == "__main__":
    main()
