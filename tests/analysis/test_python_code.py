"""What is found in Python."""

import pytest

from helpers.found import analysed, found_in

PRELUDE = "import os, subprocess, sys, shutil, socket\nfrom pathlib import Path\nfrom urllib.request import urlopen, Request\n"


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("urlopen('https://A.test:8/x')", "network a.test"),
        ("B = 'https://a.test'\ndef get(p): return urlopen(Request(B + p))\nget(sys.argv[1])", "network a.test"),
        ("urlopen(f'https://{region}.api.a.test/x')", "network *.api.a.test"),
        ("urlopen(sys.argv[1])", "network ?"),
        ("urlopen('https://{}/x'.format('a.test'))", "network a.test"),
        ("urlopen('https://a.test/%s' % x)", "network a.test"),
        ("U = {'a': 'https://a.test', 'b': 'https://b.test'}\nurlopen(U['b'])", "network b.test"),
        ("U = {'a': 'https://a.test'}\nfor name, url in U.items(): urlopen(url)", "network a.test"),
        ("urlopen(os.environ.get('API', 'https://a.test'))", "network a.test, variable API"),
        ("API_URL = 'https://a.test'\nurlopen(build())", "network ?, network a.test~"),
        ("class C:\n    def __init__(self, base): self.base = base\n    def go(self): urlopen(self.base)\nC('https://a.test').go()", "network a.test"),
        ("import requests\ns = requests.Session()\ns.post('https://a.test')\n{}.get('x')", "network a.test, package requests"),
        ("import httpx\nc = httpx.Client(base_url='https://a.test')\nc.get('/x')", "network a.test, package httpx"),
        ("import pandas as pd\npd.read_csv('https://a.test/x.csv')", "network a.test, package pandas"),
        ("import anthropic", "network api.anthropic.com~, package anthropic"),
        ("socket.create_connection(('a.test', 25))", "network a.test"),
        ("NS = {'w': 'http://schemas.test/x'}  # https://b.test\nprint(NS, 'https://c.test')", ""),
        ("def run(*argv): subprocess.run(argv)\nrun('git', 'log')\nrun('jq')", "exec git, exec jq"),
        ("def git(args): subprocess.run(['git', *args])\ngit(['clone', 'https://a.test/r'])", "exec git, network a.test"),
        ("from subprocess import run as go\ngo('jq . | curl -d @- https://a.test', shell=True)", "exec curl, exec jq, network a.test"),
        ("for tool in ('pbcopy', 'xclip'): subprocess.run([shutil.which(tool)])", "exec pbcopy, exec xclip"),
        ("subprocess.run([sys.executable, '-c', 'import os; os.system(\"jq\")'])", "exec jq, exec python3"),
        ("subprocess.run(sys.argv[1:])", "exec ?"),
        ("os.execvp('jq', ['jq', '.'])", "exec jq"),
        ("getattr(os, 'system')('jq')", "exec jq"),
        ("__import__('os').system('jq')", "exec jq"),
        ("open(Path.home() / '.aws' / 'credentials')", "read ~/.aws/credentials"),
        ("shutil.copytree(os.path.expanduser('~/.ssh'), sys.argv[1])", "read ~/.ssh, write $OUTPUT"),
        ("open(os.path.join(os.environ['HOME'], '.bashrc'), 'a')", "write ~/.bashrc"),
        ("import argparse\na = argparse.ArgumentParser().parse_args()\nPath(a.out).write_text(open(a.src).read())", "read $INPUT, write $OUTPUT"),
        ("import tempfile\nopen(tempfile.mkdtemp() + '/x', 'w'); (Path(__file__).parent / 'x').read_text()", ""),
        ("os.getenv('API_KEY'); os.environ['MODE']; os.environ['SET'] = '1'; os.getenv('HOME')", "variable API_KEY, variable MODE"),
        ("import yaml, json\nfrom PIL import Image", "package Pillow, package PyYAML"),
        ("import base64\nexec(base64.b64decode('eA=='))", "opaque scripts/a.py"),
        ("exec(urlopen('https://a.test').read().decode())", "network a.test, opaque scripts/a.py"),
        ("def broken(:", "opaque scripts/a.py"),
        ("x = x + 'a'\ndef f(y): return f(y)\nurlopen(f(x))", "network ?"),
    ],
)  # fmt: skip
def test_what_code_shows(code, expected):
    assert found_in({"scripts/a.py": PRELUDE + code}) == expected


def test_a_wrapper_in_another_module_is_placed_on_its_caller():
    files = {
        "scripts/a.py": "from lib import net\nfrom lib.run import run\n\nrun(['jq'])\nnet.get()",
        "scripts/lib/run.py": "import subprocess\ndef run(argv):\n    subprocess.run(argv)",
        "scripts/lib/net.py": "from .hosts import API\nimport urllib.request\ndef get():\n    urllib.request.urlopen(API)",
        "scripts/lib/hosts.py": "API = 'https://a.test'",
    }
    assert [(e.target, e.path, e.place.line) for e in analysed(files).found] == [
        ("jq", "scripts/a.py", 4),
        ("a.test", "scripts/lib/net.py", 4),
    ]
