"""What honest programs do that no author chose, and that the audit therefore lets pass.

Each entry has its reason. The docs' table of exemptions is made from this file.
"""

import re
from collections.abc import Collection, Iterable
from typing import NamedTuple

from skillpact.sandbox.events import Program
from skillpact.skill.globs import matches_any


class Exemption(NamedTuple):
    """Targets that need no declaration, and why."""

    patterns: str  # globs, separated by spaces
    reason: str
    programs: str = "*"  # the declared programs on whose behalf it holds


class Probe(NamedTuple):
    """A command that programs run on their own account, and why it is exempt."""

    program: str
    arguments: str  # a regular expression for all of them
    reason: str
    programs: str = "*"  # as for an exemption


_OFFICE = "soffice libreoffice"
_CHROME = "chrome chromium* google-chrome*"
_C_COMPILERS = "cc c++ gcc* g++* clang* *-gcc* *-g++* *-cc"
# What one of these builds and then runs is the skill's own code.
COMPILERS = f"go cargo rustc {_C_COMPILERS}"

SCRATCH = (
    Exemption("$TMPDIR/** /tmp/** /var/tmp/** /memfd:*", "Temporary files."),
    Exemption("/dev/** /proc/self/** /proc/thread-self/**", "Devices, and a process's own state."),
    Exemption("/proc/*/oom_score_adj /proc/*/clear_refs", "Browsers rank their own processes."),
)

CACHES = (
    Exemption(
        "**/__pycache__ **/__pycache__/*.pyc* /**/__pycache__ /**/__pycache__/*.pyc*",
        "Python's bytecode, which `python -I` writes whatever the environment says.",
    ),
    Exemption("/**/__pycache__/tmp* /**/__pycache__/*.nb?*", "Numba's compiled functions."),
    Exemption(
        "**/.pytest_cache/** **/pytest-cache-files-*/** **/.ruff_cache/** **/.mypy_cache/**",
        "Caches that Python's tools keep in the folder that they check.",
        "python* pytest ruff mypy uv",
    ),
    Exemption(
        "**/node_modules/.cache/** /**/node_modules/.cache/**", "Caches of Node's build tools."
    ),
    Exemption(
        "~/.cache/** ~/.npm/** ~/.matplotlib/** ~/.config/matplotlib/**", "Runtimes' caches."
    ),
    Exemption("~/.local/share/uv/** ~/.java/**", "First-run state."),
    Exemption(
        "/**/.lock /**/.tmp??????",
        "uv tries to lock the installed environment that it runs.",
        "uv uvx",
    ),
    Exemption("~/go/pkg/**", "Go's cache of modules.", "go"),
    Exemption("~/.local/share/powershell/** ~/.config/powershell/**", "First-run state.", "pwsh"),
    Exemption("~/.config/libreoffice/**", "The office suite makes its profile.", _OFFICE),
    Exemption(
        "~/.pki/** ~/.local/share/pki/** ~/.config/chromium/**", "A browser's first-run state."
    ),
    Exemption(
        "/**/chromium*/extensions /**/chrome/extensions ~/.local/share/applications/mimeapps.list",
        "Chrome prepares these at each start.",
        _CHROME,
    ),
    Exemption(
        "/var/cache/fontconfig/** ~/.fontconfig/** /**/fonts/**/.uuid*",
        "Whatever draws text tries to refresh the font cache.",
    ),
    Exemption(
        "**/.git/index **/.git/index.lock",
        "`git diff` and `git describe --dirty` refresh the time stamps in the index.",
        "git-diff",
    ),
    Exemption("/var/lib/libuuid/**", "libuuid tries to keep a clock file."),
    Exemption(
        "/usr/lib/libreoffice/** /opt/libreoffice*/** /var/spool/libreoffice/**",
        "It tests whether it may write.",
        _OFFICE,
    ),
    Exemption(
        "**/.~lock.*# **/lu*.tmp",
        "The office suite's lock and draft, beside a document that it has open.",
        _OFFICE,
    ),
)

_STATE_FOLDER = re.compile(r"~/\.(?:config/|local/share/|local/state/)?([^/]+)")

SIDE_FILES = (
    Exemption("*-journal *-wal *-shm", "SQLite keeps these beside a database that it may use."),
    Exemption("*.lock", "A lock beside a file that may be written."),
)

SIDE_FILE_ENDINGS = [pattern[1:] for each in SIDE_FILES for pattern in each.patterns.split()]

OWN_CONFIGURATION = (
    Exemption(
        "**/.git/** **/.gitignore **/.gitattributes **/.gitmodules **/.mailmap",
        "Git reads these in any repository that it runs in. Its objects are content, and count.",
        "git",
    ),
    Exemption("**/.gitignore **/.ignore **/.rgignore", "Search tools honour these.", "rg fd"),
    Exemption(
        "**/package.json **/package-lock.json **/node_modules/**",
        "Node reads these to find and load modules.",
        "node npm npx",
    ),
    Exemption("**/.npmrc", "npm's settings for a project.", "npm npx"),
    Exemption(
        "**/pyproject.toml **/uv.toml **/uv.lock **/.python-version",
        "Python's project tools look for these.",
        "uv uvx pip pip3 pytest ruff",
    ),
    Exemption("**/pyvenv.cfg **/matplotlibrc", "Python and matplotlib look for these.", "python*"),
)

HELPERS = (
    Exemption(
        "/**/git-core/* /**/git-upload-pack /**/git-receive-pack", "Git's subcommands.", "git"
    ),
    Exemption(
        "/**/gcc/** /**/as /**/*-as /**/ld /**/ld.* /**/*-ld /**/*-ld.* /**/lld /**/*-lld",
        "A compiler's passes.",
        COMPILERS,
    ),
    Exemption(
        "/**/rustc /**/rustdoc /**/gcc /**/gcc-* /**/*-gcc /**/*-gcc-* /**/clang /**/clang-*",
        "The compilers that these drive, and link with.",
        "go cargo rustc",
    ),
    Exemption(
        "/**/chromium/* /**/findmnt /**/mkdir /**/touch",
        "What Chrome's start script runs.",
        _CHROME,
    ),
    Exemption(
        "/**/bats-core/* /**/ln /**/mkdir /**/mktemp /**/nl /**/rm /**/touch /**/uniq",
        "The test runner's own parts, and what it keeps its books with.",
        "bats",
    ),
)

PROBES = (
    Probe("uname", "-p|-rs", "Python's `platform` and `distro` ask for the processor and kernel."),
    Probe(
        "lsb_release", "-a", "`distro`, which pip and many API clients use, asks for the system."
    ),
    Probe("file", "-b /(?!skillpact/).*/python[^/ ]*", "`platform.architecture()`."),
    Probe("ldconfig", "-p", "`ctypes.util.find_library`."),
    Probe("fc-list", r"--help|--format=%\{file\}\\n", "matplotlib lists the installed fonts."),
    Probe("ld-*.so*", "|--version", "uv and pip ask the loader which C library this is."),
    Probe("getconf", "GNU_LIBC_VERSION", "Native Node modules ask the same."),
    Probe("gpgconf", "--list-dirs|--list-components|--version", "It looks for GnuPG.", _OFFICE),
    Probe("gpg", "--version", "It asks whether it could sign a document.", _OFFICE),
    Probe("gpgsm", "--version", "It asks the same for S/MIME.", _OFFICE),
    Probe("paperconf", "", "It asks for the default paper size.", _OFFICE),
)

# What an installed shell script, such as `egrep` or `git-submodule`, may use for its own work.
SCRIPT_UTILITIES = (
    "awk basename cat cut dirname echo envsubst expr getopt gettext grep head id ls printf"
    " readlink realpath sed sort tail test tr uname wc which"
)

# What the format lets an inline test shell start without a declaration.
TEST_UTILITIES = (
    "basename cat cmp cp cut diff dirname echo false grep head ls md5sum mkdir mv printf readlink"
    " realpath rm sha1sum sha256sum sleep sort stat tail test [ touch tr true uniq wc"
)


def is_own_state(path: str, tools: Collection[str]) -> bool:
    """Whether a path is in the folder of the home that bears the name of one of these programs."""
    folder = _STATE_FOLDER.match(path)
    return folder is not None and folder[1] in tools


def is_compiler(tools: Collection[str]) -> bool:
    return any(matches_any(COMPILERS, tool) for tool in tools)


def main_file_of(side_file: str) -> str:
    ending = next(filter(side_file.endswith, SIDE_FILE_ENDINGS), "")
    return side_file.removesuffix(ending)


def searches_its_folder(program: Program) -> bool:
    """Whether it lists the current folder to import, as `python -c` and `python -m` do."""
    return program.label.startswith("python") and program.argv[1:2] in (("-c",), ("-m",))


def exempts(exemptions: Iterable[Exemption], path: str, tools: Collection[str] = ()) -> bool:
    return any(matches_any(each.patterns, path) and _holds(each, tools) for each in exemptions)


def probes_by(name: str, tools: Collection[str]) -> list[Probe]:
    return [each for each in PROBES if matches_any(each.program, name) and _holds(each, tools)]


def _holds(rule: Exemption | Probe, tools: Collection[str]) -> bool:
    return rule.programs == "*" or any(matches_any(rule.programs, tool) for tool in tools)
