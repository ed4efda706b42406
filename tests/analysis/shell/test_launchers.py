import pytest

from skillpact.analysis import shell
from skillpact.analysis.shell.launchers import launched


@pytest.mark.parametrize(
    "launchers",
    [
        "",
        "python3.12 -W ignore -u",
        "bash -p",
        "bash -euxo pipefail",
        "timeout --signal KILL 5 sudo -u bob node --require a",
        "env A=1 uv -q run --with-requirements r.txt python",
        "deno",
        "deno run -A",
        "npx tsx",
    ],
)
def test_launchers_lead_to_the_script(launchers):
    [command] = shell.parse(f"{launchers} script -o word").commands
    assert [word.text for word in launched(command.words)] == ["script", "-o", "word"]


@pytest.mark.parametrize("text", ["bash -ce script", "node -p script", "command -v script"])
def test_what_names_no_script_stays_whole(text):
    [command] = shell.parse(text).commands
    assert launched(command.words) == command.words
