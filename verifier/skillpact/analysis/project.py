"""What a skill's package files say: its version, its packages and its console scripts."""

import posixpath

from skillpact.analysis.found import Listed
from skillpact.analysis.hooks import member
from skillpact.analysis.package_files import PACKAGE_FILE
from skillpact.analysis.scripts import Contents
from skillpact.analysis.tree import Tree
from skillpact.skill.contract_writer import is_version
from skillpact.skill.loader import Skill
from skillpact.skill.skill_md import SkillMd

__all__ = ["Listed", "Project"]

_FOLDERS = ("", "scripts", "src", "server")
_NAMES = ("package.json", "pyproject.toml", "requirements.txt")


class Project:
    """From the package files at a skill's top, or beside its scripts."""

    def __init__(self, skill: Skill) -> None:
        tree = Tree(skill.folder, skill.path)
        wanted = [posixpath.join(folder, name) for folder in _FOLDERS for name in _NAMES]
        files = Contents(tree, filter(tree.has, wanted)).traits
        read = [files[path] for path in wanted if path in files and PACKAGE_FILE.fullmatch(path)]
        self.packages = [
            f.package for each in read for f in each.found if f.package and f.is_certain
        ]
        self.console_scripts = {  # each with the file that holds its code
            name or skill.name: file for each in read for name, file in each.console_scripts.items()
        }
        versions = [each.version for each in read if "/" not in each.path]
        if isinstance(md := skill.skill_md, SkillMd):
            versions += [member(md.get("metadata"), "version"), md.get("version")]
        self.version = next((str(each) for each in versions if is_version(each)), None)
