"""What the well-known functions of Python and JavaScript do, in one table."""

import re
from functools import cache
from typing import Literal, NamedTuple

Action = Literal[
    "request", "connect", "start", "shell", "read", "write", "open", "copy", "variable", "evaluate",
    "load", "client",
]  # fmt: skip


class LibraryEffect(NamedTuple):
    """One kind of call. Its subject is an argument, or with -1 the object whose method it is."""

    owners: str  # a pattern for all that comes before the function's name
    functions: str  # separated by spaces
    action: Action
    subject: int = 0
    keywords: tuple[str, ...] = ()


_ANY = r".*"
_METHODS = "get post put patch delete head options"
_URL = ("url", "uri", "base_url", "fullurl")
_CLIENT = (
    r"(requests|httpx|aiohttp|urllib3|curl_cffi\.requests|axios|got|ky|superagent|undici)"
    r"(\.\w+(\(\))?){0,2}"
)
_FS = r"(fs|fs\.promises|fs-extra|Deno)"
_PROCESSES = r"child_process|execa|cross-spawn|Bun"
_FILE = ("file", "path", "filename", "filepath_or_buffer", "path_or_buf", "fname", "src")


def _with_sync(names: str) -> str:
    return " ".join(f"{name} {name}Sync" for name in names.split())


# The first that fits counts.
EFFECTS = (
    LibraryEffect(r"os|os\.environ|Deno\.env", "getenv get pop", "variable"),
    LibraryEffect(_CLIENT, f"{_METHODS} ws_connect", "request", 0, _URL),
    LibraryEffect(r"(requests|httpx|aiohttp|urllib3).*", "request stream", "request", 1, _URL),
    LibraryEffect(_CLIENT, "Client AsyncClient ClientSession create", "client", 0, _URL),
    LibraryEffect(r"urllib\.request|urllib2", "urlopen urlretrieve", "request", 0, _URL),
    LibraryEffect(r"urllib\.request\.build_opener\(\)", "open", "request"),
    LibraryEffect(r"websockets?(\.\w+)*", "connect create_connection", "request", 0, _URL),
    LibraryEffect(r"https?|undici", "get request", "request"),
    LibraryEffect(
        r"|globalThis|window|undici", "fetch axios got ky node-fetch WebSocket ws", "request"
    ),
    LibraryEffect(r"http\.client", "HTTPConnection HTTPSConnection", "connect", 0, ("host",)),
    LibraryEffect(
        r"smtplib|ftplib|imaplib|poplib|telnetlib",
        "SMTP SMTP_SSL FTP FTP_TLS IMAP4 IMAP4_SSL POP3 POP3_SSL Telnet",
        "connect",
        0,
        ("host",),
    ),
    LibraryEffect(
        r"socket(\.socket\(\))?|asyncio|net|tls|dns(\.promises)?|paramiko\.SSHClient\(\)",
        "connect connect_ex create_connection open_connection createConnection gethostbyname"
        " getaddrinfo lookup",
        "connect",
    ),
    LibraryEffect("subprocess", "run Popen call check_call check_output", "start", 0, ("args",)),
    LibraryEffect(r"os|asyncio|pty|pexpect", "execv execvp execve execvpe spawn", "start"),
    LibraryEffect(r"os|asyncio", "execl execlp create_subprocess_exec", "start"),
    LibraryEffect(_PROCESSES, _with_sync("spawn execFile execa fork"), "start"),
    LibraryEffect("", "execa cross-spawn spawnSync execFileSync", "start"),
    LibraryEffect(r"socket\.socket\(\)", "sendto", "connect", 1),
    LibraryEffect(
        r"os|subprocess|asyncio",
        "system popen getoutput getstatusoutput create_subprocess_shell",
        "shell",
    ),
    LibraryEffect(rf"{_PROCESSES}|shelljs|zx|bun", "exec execSync execaCommand $", "shell"),
    LibraryEffect(
        r"|builtins|globalThis|window|vm",
        "exec eval Function Script runInContext runInThisContext runInNewContext",
        "evaluate",
    ),
    LibraryEffect(r"|importlib|runpy", "__import__ import_module run_path run_module", "load"),
    LibraryEffect(r"importlib\.util", "spec_from_file_location", "load", 1),
    LibraryEffect(
        r"|builtins|io|codecs|gzip|bz2|lzma|tarfile|zipfile|aiofiles|PIL\.Image|fitz|pdfplumber|fs",
        "open openSync ZipFile",
        "open",
        0,
        _FILE,
    ),
    LibraryEffect(r"(?!webbrowser|os$).*", "open", "open", -1),
    LibraryEffect(_ANY, "read_text read_bytes", "read", -1),
    LibraryEffect("shutil", "copy copy2 copyfile copytree move", "copy"),
    LibraryEffect(_FS, _with_sync("copyFile cp rename copy"), "copy"),
    LibraryEffect("os", "rename replace symlink", "copy"),
    LibraryEffect("shutil", "rmtree make_archive", "write"),
    LibraryEffect("os", "makedirs mkdir remove unlink rmdir chmod", "write"),
    LibraryEffect(
        rf"{_FS}|Bun",
        _with_sync("writeFile appendFile mkdir rm rmdir unlink chmod") + " createWriteStream write",
        "write",
    ),
    LibraryEffect(rf"{_FS}|Bun", "readFile readFileSync createReadStream file", "read"),
    LibraryEffect(_ANY, "write_text write_bytes mkdir touch unlink rmdir symlink_to", "write", -1),
    LibraryEffect(
        _ANY,
        "save savefig imwrite savetxt to_csv to_excel to_parquet write_h5ad write_html write_image"
        " extractall toFile writeFile",
        "write",
        0,
        _FILE,
    ),
    LibraryEffect(
        _ANY,
        "read_csv read_excel read_json read_parquet read_table read_html read_h5ad read_file imread"
        " loadtxt load_workbook PdfReader readFile",
        "read",
        0,
        _FILE,
    ),
    LibraryEffect(r"docx|pptx", "Document Presentation", "read"),
    LibraryEffect(r"numpy|torch|joblib|sqlite3", "load connect", "read"),
    LibraryEffect(r".*\b(ElementTree|etree|minidom|SeqIO)|feedparser", "parse", "read"),
)
# With an address written out, these are requests whatever object they belong to.
REQUEST_METHODS = frozenset(f"{_METHODS} goto request fetch connect download navigate".split())
# With the path of a credential, these read it.
READING_METHODS = frozenset(["read", "load", "add", "write", "upload", "load_dotenv", "netrc"])
FUNCTIONS = frozenset(name for each in EFFECTS for name in each.functions.split())


@cache
def effect_of(name: str) -> LibraryEffect | None:
    """For a dotted name with its imports written out, such as `requests.Session().get`."""
    owner, _, function = name.rpartition(".")
    fitting = (each for each in EFFECTS if function in each.functions.split())
    return next((each for each in fitting if re.fullmatch(each.owners, owner)), None)


def is_request(name: str) -> bool:
    effect = effect_of(name)
    return effect is not None and effect.action == "request"
