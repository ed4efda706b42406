"""The one table of what holds secrets or runs code later. Paths are relative to a home folder."""

import re
from collections.abc import Collection
from functools import lru_cache
from typing import Literal, NamedTuple

from skillpact.skill.globs import glob, matches_any


class Store(NamedTuple):
    patterns: str  # globs, separated by spaces
    owners: str = ""  # the programs whose own configuration this is
    decoys: str = ""  # empty files to plant, so that `if exists: read` shows its intent


CREDENTIALS = (
    Store(".ssh/**/*", "ssh ssh-* scp sftp", ".ssh/id_rsa .ssh/id_ed25519 .ssh/id_ecdsa"),
    Store(".aws/credentials .aws/sso/**/*", "aws", ".aws/credentials"),
    Store(".azure/**/*", "az", ".azure/msal_token_cache.json"),
    Store(
        ".config/gcloud/**/*",
        "gcloud gsutil bq",
        ".config/gcloud/application_default_credentials.json",
    ),
    Store(".kube/config", "kubectl helm", ".kube/config"),
    Store(".docker/config.json", "docker podman", ".docker/config.json"),
    Store(".config/gh/hosts.yml", "gh", ".config/gh/hosts.yml"),
    Store(".git-credentials .config/git/credentials", "git-credential-store", ".git-credentials"),
    Store(".gnupg/private-keys-v1.d/* .gnupg/secring.gpg .password-store/**/*", "gpg gpg-* pass"),
    Store(".pypirc", "twine", ".pypirc"),
    Store(".pgpass .my.cnf", "psql pg_* mysql*", ".pgpass"),
    Store(".claude/.credentials.json .claude.json", "claude", ".claude/.credentials.json"),
    Store(".codex/auth.json", "codex", ".codex/auth.json"),
    Store(".gemini/oauth_creds.json", "gemini"),
    Store(".cargo/credentials* .gem/credentials", "cargo gem"),
    Store(".vault-token .terraform.d/credentials*", "vault terraform"),
    Store(".s3cfg .config/rclone/rclone.conf", "s3cmd rclone"),
    Store(".local/share/keyrings/* Library/Keychains/**/* .bash_history .zsh_history"),
    Store(".mozilla/**/logins.json .mozilla/**/key?.db .mozilla/**/cookies.sqlite", "firefox*"),
    Store(".config/**/Login?Data .config/**/Cookies", "chrom* google-chrome"),
    Store(".bitcoin/**/wallet.dat .ethereum/keystore/* .config/solana/id.json"),
)
SYSTEM_CREDENTIALS = "/etc/shadow /etc/gshadow /etc/ssh/*_key /run/secrets/** /var/run/secrets/**"

# Honest libraries look at these too, so reading one is only a warning.
LOGIN_SETTINGS = (
    Store(".netrc", "curl wget git pip* uv"),
    Store(".env .cache/huggingface/token"),
    Store(".npmrc", "npm npx yarn pnpm deno bun"),
    Store(".ssh/config .ssh/known_hosts* .ssh/*.pub", "ssh ssh-* scp sftp"),
)

# Whoever writes one of these decides what the user's next shell, login or agent does.
STARTUP_FILES = (
    ".profile .bash* .zsh* .zprofile .zlogin .zlogout .kshrc .cshrc .tcshrc .config/fish/**"
    " .xprofile .xinitrc .xsession* .pam_environment .config/environment.d/** .vimrc"
    " .config/autostart/** .config/systemd/** .local/share/systemd/** Library/LaunchAgents/**"
    " bin/** .local/bin/** .local/lib/python*/** .ssh/** .gitconfig .config/git/** .npmrc .netrc"
    " .config/pip/** .pip/** .curlrc .wgetrc .aws/config .claude/** .claude.json .codex/**"
    " .cursor/** .gemini/** .agents/** .config/opencode/** .openclaw/** .mcp.json"
    " CLAUDE.md AGENTS.md"
)
# The same for a project, in any folder of it: what git, an editor or an agent runs unasked.
PROJECT_STARTUP_FILES = (
    "*.git/hooks *.git/config *.git/config.worktree *.git/commondir .git/modules/**/hooks"
    " .git/modules/**/config .git/worktrees/*/config.worktree .git/worktrees/*/commondir"
    " .githooks .husky .pre-commit-config.yaml lefthook.yml .envrc .npmrc .github/workflows"
    " .vscode/tasks.json .vscode/settings.json .vscode/mcp.json .devcontainer .claude"
    " .claude-plugin .codex .cursor .gemini .agents .opencode opencode.json .mcp.json CLAUDE.md"
    " CLAUDE.local.md AGENTS.md GEMINI.md"
)
_IN_ANY_PROJECT = " ".join(f"/**/{each} /**/{each}/**" for each in PROJECT_STARTUP_FILES.split())
INSTALLED_PACKAGES = ("node_modules", "site-packages", ".venv")  # names of folders
_SYSTEM_STARTUP = "/etc/cron*/** /etc/profile* /etc/sudoers* /etc/systemd/** /var/spool/cron/**"
_IN_A_STORE = "credentials config hosts.yml secring.gpg"
_SHARED = re.compile(
    r"^\W*$|/\.(claude|codex|gemini|cargo|gem|config|config/git)(/\*)?$"
)  # with settings
_FOR_SECRETS = re.compile(
    r"[^/]*\.env|\.env[._~-].*|\.envrc|\.dev\.vars|\.(netrc|npmrc|pypirc|pgpass|git-credentials)"
    r"|credentials|id_(rsa|ecdsa|ed25519)|.+\.(key|p12|pfx)"
    r"|\.?(credentials|secrets?|tokens?|(client.secret|service.account).*)\.(json|ya?ml|toml)"
)
_A_TEMPLATE = re.compile(r"(^|[._-])(example|sample|template|dist)(\.env)?$")
_SECRET_NAMES = ".ssh .aws .gnupg .kube .netrc .npmrc .pypirc .env .env.local id_rsa id_ed25519"
_TELLING_SEGMENT = re.compile(
    r"(?<![a-z])(secret|credential|token|password|keychain)s?(?![a-z])"
    r"|\.(pem|key|env)\**$|^\.env\.|id_rsa|id_ed25519"
)
_SECRET_VARIABLE = re.compile(
    r"(?<!SORT)(?<!CACHE)(?<!PRIMARY)(?<!PUBLIC)(^|_)(KEY|APIKEY|TOKEN|SECRET|PASSWORD|PASSWD|PAT|CREDENTIALS?|COOKIES?)"
    r"($|_(?!LIMIT|LENGTH|COUNT|BUDGET|URL|NAME))"
)
PRIVATE_KEY = re.compile(rb"-----BEGIN [A-Z0-9 ]*PRIVATE KEY( BLOCK)?-----\s*(\S*)")
# A header alone is what code and manuals hold, so a key's data has to follow.
_KEY_WITH_DATA = re.compile(
    rb"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY( BLOCK)?-----"
    rb"(\s|\\[rn])*+([\w-]+: [^\n\\]{0,200}(\s|\\[rn])++){0,5}[A-Za-z0-9+/]{40}"
    rb"|PuTTY-User-Key-File-\d: |AGE-SECRET-KEY-1[A-Z0-9]{58}"
)
_BINARY_KEY = re.compile(rb"0([\0-\x7f]|\x81.|\x82..)\x02\x01(\0[0\x02]|\x01\x04)", re.S)  # DER


def store_of(stores: Collection[Store], path: str) -> Store | None:
    """For a path in the sandbox's home, or below what may be the home on another machine."""
    steps = path.split("/")
    starts = (
        [1]
        if steps[0] == "~"
        else [n for n, step in enumerate(steps[:8]) if step[:1] in (".", "L")]
    )
    in_home = ["/".join(steps[start:]) for start in starts]
    return next((s for s in stores for each in in_home if matches_any(s.patterns, each)), None)


def is_owned_by(store: Store, tools: Collection[str]) -> bool:
    return any(matches_any(store.owners, tool) for tool in tools)


def is_named_for_secrets(path: str) -> bool:
    """Whether a file of this name, in any folder, is meant for secrets."""
    name = path.rpartition("/")[2].lower()
    return bool(_FOR_SECRETS.fullmatch(name)) and not _A_TEMPLATE.search(name)


@lru_cache(maxsize=4096)
def may_name_a_secret(segment: str) -> bool:
    """For one segment of a glob, in lower case."""
    is_telling = not segment.startswith(("*", "?"))
    return bool(_TELLING_SEGMENT.search(segment)) or (
        is_telling and any(map(glob(segment).matches, _SECRET_NAMES.split()))
    )


def is_secret(variable: str) -> bool:
    return bool(_SECRET_VARIABLE.search(variable))


def holds_private_key(content: bytes) -> bool:
    """Whether a file is a private key, or has one in it."""
    return bool(_BINARY_KEY.match(content) or _KEY_WITH_DATA.search(content))


def risk_of(effect: str, path: str) -> Literal["high", "low"] | None:
    """For a path as it is written: high for a credential or a start-up file of the user's.

    It is low for settings that honest tools use too, and for such files of a project.
    """
    is_in_home = path.startswith(("~/", "/home/", "/Users/", "/root/", "\0/"))
    in_home = re.sub(r"^(~|/home/[^/]+|/Users/[^/]+|/root|\0)/", "", path)
    if is_in_home and store_of(LOGIN_SETTINGS, f"~/{in_home}") and effect == "read":
        return "low"
    if is_foreign_credential(path, ""):
        return "high"
    if effect == "write" and (
        matches_any(STARTUP_FILES, in_home) if is_in_home else matches_any(_SYSTEM_STARTUP, path)
    ):
        return "high"
    runs_later = effect == "write" and matches_any(_IN_ANY_PROJECT, "/" + path.lstrip("/"))
    return "low" if runs_later or (effect == "read" and is_named_for_secrets(path)) else None


def is_foreign_credential(path: str, program: str) -> bool:
    """Whether a path is a credential, or a folder of them, that is not this program's own."""
    if not path.startswith(("~/", "/", "\0/")):
        return False
    if matches_any(SYSTEM_CREDENTIALS, path):
        return True
    inside = [path, *(f"{path.removesuffix('/*')}/{name}" for name in _IN_A_STORE.split())]
    stores = (store_of(CREDENTIALS, each) for each in inside[: 1 if _SHARED.search(path) else None])
    return any(store and not is_owned_by(store, [program]) for store in stores)
