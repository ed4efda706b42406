"""What the well-known functions of Python and JavaScript give, as far as texts are concerned."""

import re
from collections.abc import Callable

from skillpact.analysis.library_effects import is_request
from skillpact.analysis.marks import (
    ARGUMENT,
    DECODED,
    DOWNLOADED,
    HOLE,
    HOME,
    ITEM,
    TEMPORARY,
    folder_of_variable,
    is_known,
    parent_of,
)
from skillpact.analysis.syntax import Either, Expression, Imported, Invocation, Items, Join, Member
from skillpact.analysis.values import Evaluator, Value

_FIXED = {
    r"(pathlib\.)?Path\.home|os\.homedir": HOME,
    r"pathlib\.Path\.cwd|os\.getcwd|process\.cwd": ".",
    r"tempfile\.\w+|os\.tmpdir|fs\.mkdtemp(Sync)?": TEMPORARY,
    r".*\.(parse_args|parse_known_args|parseArgs|opts)|docopt\.docopt|minimist": ARGUMENT,
    r"(base64|binascii|codecs)\.(\w*decode\w*|a2b_\w+|unhexlify)|(zlib|gzip|bz2|lzma)\.decompress"
    r"|marshal\.loads|bytes\.fromhex|atob|zlib\.(gunzip|inflate)\w*|String\.fromCharCode": DECODED,
}
_FIXED_NAMES = re.compile("|".join(f"(?P<_{n}>{pattern})" for n, pattern in enumerate(_FIXED)))
_FIXED_TEXTS = {f"_{n}": text for n, text in enumerate(_FIXED.values())}
_GIVES_ITS_ARGUMENT = re.compile(
    r"str|list|tuple|set|sorted|compile|String|URL|Request|os\.fspath|shutil\.which|(util\.)?promisify"
    r"|os\.path\.(expanduser|abspath|realpath|normpath)|url\.(fileURLToPath|pathToFileURL|URL)"
    r"|urllib\.(request\.Request|parse\.urljoin)|urllib2\.Request|path\.normalize|Object\.freeze"
    r"|(json\.loads?|JSON\.parse)"
)
_JOINS_PATHS = re.compile(r"os\.path\.join|Path|pathlib\.\w*Path|path\.(posix\.)?(join|resolve)")
_GIVES_ITS_OWNER = re.compile(
    r"[lr]?strip|resolve|absolute|expanduser|as_posix|copy|trim\w*|toString|encode|decode|href"
    r"|with_(suffix|stem)|removesuffix|replace|filter|slice"
)
_NEED_THEIR_OWNER = ("format", "split", "join", "get", "values", "items")
_VARIABLES = ("env", "os.getenv", "os.environ.get", "Deno.env.get")


def call_library(evaluator: Evaluator, call: Invocation, callee: Value) -> Expression | None:
    """None: nothing is known of the result but that this call made it."""
    name, first = callee.name, call.argument(0)
    if callee.text in (DOWNLOADED, DECODED):  # a method of it, such as `read`
        return callee.text
    if name in _VARIABLES:
        folder = folder_of_variable(evaluator.texts(first)[0])
        return folder or call.argument(1, "default") or HOLE
    if fixed := _FIXED_NAMES.fullmatch(name):
        return _FIXED_TEXTS[fixed.lastgroup or ""]
    if name == "getattr" and call.arguments[1:]:
        return Member(*call.arguments[:2])
    if name in ("__import__", "importlib.import_module"):
        return Either([Imported(text) for text in evaluator.texts(first) if is_known(text)])
    if name == "URL" and call.argument(1):
        return Join([call.arguments[1], "/../", call.arguments[0]])
    if first is not None and _GIVES_ITS_ARGUMENT.fullmatch(name):
        return first
    if _JOINS_PATHS.fullmatch(name):
        return Join([part for each in call.arguments for part in ("/", each)][1:] or ["."])
    if is_request(name) or name == "Buffer.from":
        is_decoded = {"base64", "hex"} & set(evaluator.texts(call.argument(1)))
        return DOWNLOADED if name != "Buffer.from" else DECODED if is_decoded else first
    if changed := _changed_text(name):
        return Either([changed(text) for text in evaluator.texts(first)])
    return _method(evaluator, call, call.callee) if isinstance(call.callee, Member) else None


def _changed_text(name: str) -> Callable[[str], str] | None:
    changes: dict[str, Callable[[str], str]] = {
        "os.path.dirname": parent_of,
        "path.dirname": parent_of,
        "shlex.split": _as_list,
        "os.path.expandvars": lambda text: re.sub(r"^\$\{?HOME\b\}?", HOME, text),
    }
    return changes.get(name)


def _method(evaluator: Evaluator, call: Invocation, callee: Member) -> Expression | None:
    owner, method = callee.owner, callee.key if isinstance(callee.key, str) else ""
    if _GIVES_ITS_OWNER.fullmatch(method):
        return owner
    values = evaluator.values(owner) if method in _NEED_THEIR_OWNER else []
    texts = [value.text for value in values]
    tables = [value.members for value in values if value.members is not None]
    match method:
        case "joinpath" | "with_name":
            above = ["/.."] * (method == "with_name")
            return Join([owner, *above, *(p for each in call.arguments for p in ("/", each))])
        case "concat":
            return Join([owner, *call.arguments])
        case "format":
            return Either([_formatted(text, call) for text in texts])
        case "split" if not call.arguments or call.arguments[0] == " ":
            return Either([_as_list(text) for text in texts])
        case "join" if call.arguments:
            pairs = ((a, b) for a in texts for b in evaluator.texts(call.arguments[0]))
            return Either([_joined(*pair) for pair in pairs])
        case "get" if tables and call.arguments:
            return Either([Member(owner, call.arguments[0]), *call.arguments[1:2]], True)
        case "values" | "items" if tables:
            rows = [(key, Either(each)) for key, each in tables[0].items()]
            return Items([Items(row) if method == "items" else row[1] for row in rows])
        case "glob" | "rglob" | "iterdir":
            return Items([Join([owner, f"/{HOLE}"])])
    return None


def _as_list(text: str) -> str:
    return "".join(ITEM + word.strip("\"'") for word in text.split())


def _joined(one: str, other: str) -> str:
    """Python has the list second, and JavaScript first."""
    items, glue = (one, other) if one.startswith(ITEM) else (other, one)
    return glue.join(items.split(ITEM)[1:]) if items.startswith(ITEM) and is_known(glue) else HOLE


def _formatted(text: str, call: Invocation) -> Expression:
    pieces, following = re.split(r"\{(\w*)[^{}]*\}", text), iter(call.arguments)
    return Join(
        [
            call.keywords.get(piece) or next(following, HOLE) if index % 2 else piece
            for index, piece in enumerate(pieces)
        ]
    )
