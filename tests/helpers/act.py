"""Runs a workflow under act, on this host and with no network."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

from helpers.machine import BASE_PYTHON, ROOT, installed, require, with_loopback_only
from helpers.skills import commit, git, write

PLACEHOLDER = "OWNER/skillpact-verifier@COMMIT_SHA"
PUBLISHED = "acme/skillpact-verifier@" + "a" * 40
PULL_REQUEST = {"number": 7, "pull_request": {"base": {"sha": "b" * 40}, "head": {"sha": "c" * 40}}}

# Stand-ins for GitHub's own actions, which cannot be fetched here: a script and its inputs.
STUBS = {
    "actions/setup-python": (
        f'echo "python-path={BASE_PYTHON}" >> "$GITHUB_OUTPUT"',
        "python-version update-environment",
    ),
    "actions/upload-artifact": (
        'mkdir -p "$STORE/$name" && find $path -type f -exec cp -t "$STORE/$name" {} +',
        "name path",
    ),
    "actions/download-artifact": (
        'mkdir -p "$path" && if [ "$name" ]; then cp "$STORE/$name"/* "$path"; else cp -r "$STORE"/$pattern "$path"; fi',
        "name pattern path",
    ),
}


class Run(NamedTuple):
    results: dict[str, str]  # of each job
    log: str
    summary: str
    annotations: list[dict]


def copy_of_this_repository(folder):
    for name in git("ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).split(
        "\0"
    ):
        if name and (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    commit(folder)
    return folder


def documented_workflow(page, name):
    """The YAML block of a page whose workflow has this name."""
    blocks = re.findall(r"```yaml\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    [workflow] = [block for block in blocks if block.startswith(f"name: {name}\n")]
    return workflow.replace(PLACEHOLDER, PUBLISHED)


def _stub(folder, script, inputs):
    variables = {name.replace("-", "_"): f"${{{{ inputs.{name} }}}}" for name in inputs.split()}
    action = {
        "name": "stand-in",
        "description": "stand-in",
        "inputs": {name: {"description": name} for name in inputs.split()},
        "outputs": {
            "python-path": {"description": "path", "value": "${{ steps.s.outputs.python-path }}"}
        },
        "runs": {
            "using": "composite",
            "steps": [{"id": "s", "shell": "bash", "env": variables, "run": script}],
        },
    }
    write(folder, {"action.yml": json.dumps(action)})
    return folder


def act(
    repository,
    workflow,
    scratch,
    action,
    *,
    event="pull_request",
    payload=PULL_REQUEST,
    variables=(),
    wrapper=(),
):
    """`action` is the folder that stands for our published Action."""
    wheels = os.environ.get("SKILLPACT_TEST_WHEELS")
    require(wheels, "the wheels that scripts/test downloads")
    write(scratch, {"event.json": json.dumps(payload), "workflow.yml": workflow, "bin/.keep": ""})
    if not (scratch / "bin/python3").exists():
        (scratch / "bin/python3").symlink_to(BASE_PYTHON)
    used = set(re.findall(r"uses: (\S+@\w+)", workflow + (ROOT / "action.yml").read_text()))
    local = {
        use: _stub(scratch / use, *STUBS[use.split("@")[0]])
        for use in used
        if use.split("@")[0] in STUBS
    }
    settings = {
        "PIP_NO_INDEX": "1",
        "PIP_FIND_LINKS": wheels,
        "STORE": scratch / "store",
        **dict(variables),
    }
    command = [
        *(
            *with_loopback_only(),
            *wrapper,
            installed("act"),
            event,
            "--workflows",
            scratch / "workflow.yml",
        ),
        *(
            "--eventpath",
            scratch / "event.json",
            "--platform",
            "ubuntu-latest=-self-hosted",
            "--json",
        ),
        *("--no-cache-server", "--action-offline-mode", "--container-daemon-socket", "-"),
        *("--action-cache-path", scratch / "cache", "--secret", "GITHUB_TOKEN="),
        *(
            f"--local-repository={use}={folder}"
            for use, folder in {**local, PUBLISHED: action}.items()
        ),
        *(f"--env={name}={value}" for name, value in settings.items()),
    ]
    environment = {
        "PATH": f"{scratch}/bin:{os.environ['PATH']}",
        "HOME": str(Path.home()),
        "ACT_DISABLE_VERSION_CHECK": "1",
    }
    done = subprocess.run(
        list(map(str, command)),
        cwd=repository,
        env=environment,
        text=True,
        timeout=300,
        check=False,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    records = [json.loads(line) for line in done.stdout.splitlines() if line.startswith("{")]
    return Run(
        results={
            record["job"].rpartition("/")[2].strip(): record["jobResult"]
            for record in records
            if "jobResult" in record
        },
        log="\n".join(record["msg"].rstrip() for record in records) or done.stdout,
        summary="".join(
            dict.fromkeys(r["content"] for r in records if r.get("command") == "summary")
        ),
        annotations=[record for record in records if record.get("command") in ("error", "warning")],
    )
