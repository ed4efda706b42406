"""Writes a skill's files, and says in a few words what the analysis finds in them."""

import shutil

from helpers.skills import skill_md, write
from skillpact.analysis.reading import analyse
from skillpact.skill.loader import load_skill


def analysed(files, body="# Demo\n", more=""):
    shutil.rmtree("demo", ignore_errors=True)
    write("demo", {"SKILL.md": skill_md(more=more, body=body), **files})
    return analyse(load_skill("demo"))


def found_in(files, body="# Demo\n", more=""):
    """Such as "exec git, network ?". What is not certain ends in a tilde."""
    found = analysed(files, body, more).found
    return ", ".join(
        sorted({f"{e.kind} {e.target or '?'}{'~' * (not e.is_certain)}" for e in found})
    )
