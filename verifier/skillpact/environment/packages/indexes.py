"""The indexes that the caller has set up for uv, pip and npm. No file of a skill has a say."""

import configparser
import netrc
import os
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit
from urllib.request import url2pathname

from skillpact.support import host
from skillpact.support.errors import MachineError

NPM_REGISTRY = "https://registry.npmjs.org/"

_PYPI = ("https://pypi.org/simple", "https://files.pythonhosted.org")
_UV_PLACES = ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_INDEX", "UV_EXTRA_INDEX_URL", "UV_FIND_LINKS")
_UV_OTHER = re.compile(
    r"UV_(INDEX_\w+_(USERNAME|PASSWORD)|INDEX_STRATEGY|INSECURE_HOST|EXCLUDE_NEWER|HTTP_\w+)"
)
_NPM_KEYS = re.compile(r"(@[^:]+:)?registry|//.+:(_auth|_authToken|username|_password)|strict-ssl")
_LOGIN = re.compile(r"(?<=://)[^/\s]*@")


class Indexes(NamedTuple):
    """Where one ecosystem's packages come from. All but `places` can hold a login."""

    places: tuple[str, ...]  # addresses and folders
    variables: Mapping[str, str] = {}
    files: Mapping[str, str] = {}  # for the installer's home, by name
    certificates: str | None = None  # a file
    options: tuple[str, ...] = ()

    @property
    def servers(self) -> frozenset[tuple[str, int]]:
        urls = (urlsplit(place) for place in self.places if place.startswith("http"))
        return frozenset(
            (url.hostname or "", url.port or (443 if url.scheme == "https" else 80)) for url in urls
        )

    @property
    def folders(self) -> list[str]:
        return [place for place in self.places if place.startswith("/")]


PUBLIC = {"pypi": Indexes(_PYPI), "npm": Indexes((NPM_REGISTRY,))}


def callers_indexes(ecosystem: str) -> Indexes:
    """Raises MachineError for settings that cannot be read."""
    try:
        indexes = _python_indexes() if ecosystem == "pypi" else _npm_indexes()
        indexes.servers  # noqa: B018 (a port may be no number)
    except (ValueError, LookupError, TypeError, configparser.Error) as error:
        # The error's own text can quote a password.
        tools = "uv or pip" if ecosystem == "pypi" else "npm"
        message = f"Your settings for {tools} cannot be read ({type(error).__name__})"
        raise MachineError(f"{message}. Correct them.") from None
    return indexes


def without_logins(text: str) -> str:
    return _LOGIN.sub("", text)


def _python_indexes() -> Indexes:
    """Those of uv if it has any, and otherwise those of pip. Folders of wheels count from both."""
    pip = _pip_settings()
    variables = _uv_file_settings() | {n: os.environ[n] for n in _UV_PLACES if os.environ.get(n)}
    if "UV_INDEX_URL" in variables:
        old_spelling = variables.pop("UV_INDEX_URL")
        variables["UV_DEFAULT_INDEX"] = os.environ.get("UV_DEFAULT_INDEX") or old_spelling
    links = [variables.pop("UV_FIND_LINKS", ""), *pip.get("find-links", "").split()]
    is_off = not variables and pip.get("no-index", "").lower() in ("1", "true", "yes", "on")
    variables = variables or {
        "UV_DEFAULT_INDEX": pip.get("index-url", ""),
        "UV_INDEX": pip.get("extra-index-url", ""),
        "UV_INSECURE_HOST": pip.get("trusted-host", ""),
        "UV_INDEX_STRATEGY": "unsafe-best-match" * ("extra-index-url" in pip),  # as pip chooses
    }
    variables["UV_FIND_LINKS"] = ",".join(links)
    places: list[str] = []
    for name in filter(variables.get, _UV_PLACES):
        separator = "," if name == "UV_FIND_LINKS" else " "
        entries = dict(_usable(re.split(rf"[{separator}\n]", variables[name])))
        variables[name] = separator.join(entries)
        places += entries.values()
    # Many a mirror lists only names, and sends its users to PyPI for the files.
    places += () if is_off else _PYPI[1:] if variables.get("UV_DEFAULT_INDEX") else _PYPI
    variables |= {name: value for name, value in os.environ.items() if _UV_OTHER.fullmatch(name)}
    return Indexes(
        tuple(places),
        {name: value for name, value in variables.items() if value},
        {".netrc": _logins_for(places)},
        pip.get("cert"),
        ("--no-index",) * is_off,
    )


def _usable(entries: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Each entry for uv, with its place. Like pip, this passes over a folder that is not there."""
    for entry in filter(None, map(str.strip, entries)):
        place = re.sub(r"^[\w.-]+=", "", entry)  # an index may have a name
        if place.startswith(("http://", "https://")):
            yield entry, without_logins(place)
            continue
        path = url2pathname(urlsplit(place).path) if place.startswith("file:") else place
        if os.path.isdir(folder := os.path.realpath(os.path.expanduser(path))):
            yield Path(folder).as_uri(), folder


def _pip_settings() -> dict[str, str]:
    config = _config_folder()
    files = [Path("/etc/xdg/pip/pip.conf"), Path("/etc/pip.conf"), host.home() / ".pip/pip.conf"]
    files += [host.home() / "Library/Application Support/pip/pip.conf", config / "pip/pip.conf"]
    named = os.environ.get("PIP_CONFIG_FILE", "")
    parser = configparser.RawConfigParser()
    parser.read([] if named == os.devnull else [*files, named], "utf-8-sig")
    pairs = [p for part in ("global", "install") if part in parser for p in parser.items(part)]
    pairs += [(name[4:], value) for name, value in os.environ.items() if name.startswith("PIP_")]
    return {name.lower().replace("_", "-"): value for name, value in pairs if value}


def _uv_file_settings() -> dict[str, str]:
    named = os.environ.get("UV_CONFIG_FILE")
    settings: dict[str, Any] = {}
    for file in [named] if named else ["/etc/uv/uv.toml", f"{_config_folder()}/uv/uv.toml"]:
        settings |= tomllib.loads(_text_of(file))
    indexes = [each for each in settings.get("index", ()) if not each.get("explicit")]

    def entries(*, is_default: bool) -> list[str]:
        chosen = (each for each in indexes if bool(each.get("default")) == is_default)
        return [
            f"{each['name']}={each['url']}" if "name" in each else each["url"] for each in chosen
        ]

    variables = {
        "UV_DEFAULT_INDEX": [*entries(is_default=True), settings.get("index-url", "")][0],
        "UV_INDEX": " ".join([*entries(is_default=False), *settings.get("extra-index-url", ())]),
        "UV_FIND_LINKS": ",".join(settings.get("find-links", ())),
    }
    return {name: value for name, value in variables.items() if value}


def _logins_for(places: Iterable[str]) -> str:
    """The entries of the caller's netrc file for these places, and for no other."""
    with suppress(OSError, netrc.NetrcParseError):
        known = netrc.netrc(os.environ.get("NETRC") or str(host.home() / ".netrc")).hosts
        names = {urlsplit(place).hostname for place in places}
        return "".join(
            f"machine {name} login {login} password {password}\n"
            for name, (login, _, password) in known.items()
            if name in names
        )
    return ""


def _npm_indexes() -> Indexes:
    own = {
        name[11:]: value
        for name, value in os.environ.items()
        if name.lower().startswith("npm_config_") and value
    }
    own = {n if n.startswith("//") else n.lower().replace("_", "-"): v for n, v in own.items()}
    prefix = Path(os.path.realpath(host.find_program("node") or "/")).parent.parent
    settings = {"registry": NPM_REGISTRY}
    for file in (
        own.get("globalconfig", prefix / "etc/npmrc"),
        own.get("userconfig", host.home() / ".npmrc"),
    ):
        text = re.sub(r"\$\{(\w+)\??\}", lambda name: os.environ.get(name[1], ""), _text_of(file))
        settings |= re.findall(r"""(?m)^[ \t]*([^\s=;#]+)[ \t]*=[ \t]*["']?(.*?)["']?\s*$""", text)
    settings |= own
    lines = (f"{key}={value}\n" for key, value in settings.items() if _NPM_KEYS.fullmatch(key))
    registries = (value for key, value in settings.items() if re.fullmatch("(@.*:)?registry", key))
    return Indexes(
        tuple(map(without_logins, registries)),
        files={".npmrc": "".join(lines)},
        certificates=settings.get("cafile"),
    )


def _config_folder() -> Path:
    return host.own_folder("XDG_CONFIG_HOME", ".config").parent


def _text_of(file: Path | str) -> str:
    with suppress(OSError):
        return Path(file).read_text("utf-8-sig")
    return ""
