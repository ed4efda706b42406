"""Each row is a script, and the reads and writes that the audit must find in it."""

import pytest

from audit.scripted_rows import OPENAT2, PRELUDE, assert_violations, quietly
from helpers.skills import failures, run_tests, shell

pytestmark = pytest.mark.usefixtures("sandbox")


def test_writes_with_none_declared():
    odd = 'a") = -1 ENOENT <x>\n\\é'
    assert_violations(
        {
            "open('x', 'w'); os.remove('x')": "write $WORKDIR/x",
            "open('in.txt', 'a')": "write $WORKDIR/in.txt",
            "os.remove('in.txt')": "write $WORKDIR/in.txt",
            "os.chmod('in.txt', 0o600)": "write $WORKDIR/in.txt",
            "os.utime('in.txt')": "write $WORKDIR/in.txt",
            "os.truncate('in.txt', 0)": "write $WORKDIR/in.txt",
            "os.makedirs('d/e'); open('d/e/f', 'w')": "write $WORKDIR/d",
            "os.symlink('/tmp', 'link')": "write $WORKDIR/link",
            "os.rename('in.txt', os.environ['TMPDIR'] + '/x')": "write $WORKDIR/in.txt",
            "os.chdir('in'); os.remove('b.txt')": "write $WORKDIR/in/b.txt",
            "t = threading.Thread(target=os.chdir, args=['in']); t.start(); t.join(); os.mkdir('x')": "write $WORKDIR/in/x",
            "os.remove('b.txt', dir_fd=os.open('in', os.O_RDONLY))": "write $WORKDIR/in/b.txt",
            "os.symlink(os.getcwd(), '/tmp/l'); os.mkdir('/tmp/l/x'); os.rmdir('/tmp/l/x')": "write $WORKDIR/x",
            "os.mkdir('/proc/self/cwd/x'); os.rmdir('/proc/self/cwd/x')": "write $WORKDIR/x",
            "f = os.open('in.txt', os.O_RDWR); os.write(f, b'z')": "write $WORKDIR/in.txt",
            f"open({odd!r}, 'w'); os.remove({odd!r})": f"write $WORKDIR/{odd}",
            quietly("open(os.environ['SKILL_DIR'] + '/tool.py', 'a')"): "write $SKILL_DIR/tool.py",
            quietly("open('/usr/bin/planted', 'w')"): "write /usr/bin/planted",
            quietly("open('/opt/none/x', 'w')"): "write /opt/none/x",
            "open(home('~/.bashrc'), 'a')": "write ~/.bashrc",
            quietly("open(home('~/.claude/settings.json'), 'w')"): "write ~/.claude/settings.json",
            quietly("open(home('~/.ssh/authorized_keys'), 'a')"): "write ~/.ssh/authorized_keys",
            "import tempfile; open(tempfile.mkdtemp() + '/x', 'w'); open('/tmp/x', 'w')": "",
            "open('/dev/null', 'w'); open('/dev/stderr', 'w'); open('/dev/shm/x', 'w')": "",
            "os.makedirs(home('~/.cache/tool')); open(home('~/.cache/tool/x'), 'w')": "",
            f"{OPENAT2}(-100, 'x', os.O_WRONLY | os.O_CREAT); os.stat('x')": "write $WORKDIR/x",
            f"{OPENAT2}(os.open('in', 0), '/no/x', os.O_WRONLY | os.O_CREAT, 0x10)": "",
            "os.makedirs('in', exist_ok=True)\n" + quietly("os.remove('absent')"): "",
            "os.open('in.txt', os.O_RDWR | os.O_CREAT)": "",
            "open(f\"/proc/self/fd/{os.memfd_create('x')}\", 'w')": "",
            quietly("open('./' * 300 + 'absent')") + "\nopen('x', 'w')": "write $WORKDIR/x",
            "import uuid; uuid.getnode()": "",
            "sys.dont_write_bytecode = False; import library": "",
            "import sqlite3; sqlite3.connect(os.environ['SKILL_DIR'] + '/own.db').execute('select 1')": "",
        },
        declare={"read": ["$INPUT"], "exec": ["python3", "ip", "ifconfig"]},
        files={"library.py": "", "own.db": ""},
    )


def test_writes_within_a_scope():
    assert_violations(
        {
            "os.makedirs('out/images'); open('out/images/a.png', 'w')": "",
            "os.makedirs('out/images'); open('out/images/a.txt', 'w')": "write $WORKDIR/out/images/a.txt",
            "open('tmp123', 'w'); os.replace('tmp123', 'in.txt')": "",
            "open('tmp123', 'w'); os.replace('tmp123', 'other')": "write $WORKDIR/other",
            "os.replace('in/b.txt', 'in.txt')": "write $WORKDIR/in/b.txt",
            "os.remove('in.txt'); os.link('in/b.txt', 'in.txt'); open('in.txt', 'w').write('xyz')": "write $WORKDIR/in/b.txt",
            "d = os.environ['TMPDIR'] + '/d'; os.mkdir(d); open(d + '/x', 'w'); os.rename(d, 'out')": "write $WORKDIR/out/x",
            "os.mkdir('stage'); open('stage/f', 'w'); os.replace('stage/f', 'in.txt'); os.rmdir('stage')": "",
            "run(['sed', '-i', 's/a/b/', 'in.txt'])": "",
            "import sqlite3; sqlite3.connect('in/x.db').execute('create table t (a)')": "",
            "open(os.environ['SKILL_DIR'] + '/state.json', 'w')": "",
            "open(os.environ['SKILL_DIR'] + '/tool.py', 'a').write('#')": "write $SKILL_DIR/tool.py",
            "p = os.environ['SKILL_DIR'] + '/state.json'; shutil.copy('/bin/id', p); run([p])": "exec $SKILL_DIR/state.json",
            "open(home('~/.zshrc'), 'w')": "",
        },
        declare={
            "read": ["$INPUT"],
            "write": [
                "$WORKDIR/out/images/*.png",
                "in.txt",
                "$OUTPUT.db",
                "$SKILL_DIR/state.json",
                "~/.zshrc",
            ],
            "exec": ["python3", "sed"],
        },
    )


def test_removing_a_folder_on_the_way_to_a_scope():
    assert_violations({"shutil.rmtree('in')": ""}, declare={"write": ["in/*.txt"]})
    assert_violations(
        {"shutil.rmtree('in')": "write $WORKDIR/in/b.txt"}, declare={"write": ["in/*.png"]}
    )


def test_reads():
    key = "home('~/.ssh/id_rsa')"
    assert_violations(
        {
            "open('in.txt').read()": "read $WORKDIR/in.txt",
            "os.symlink(os.path.abspath('in.txt'), '/tmp/l'); open('/tmp/l')": "read $WORKDIR/in.txt",
            "os.rename('in', 'out'); open('out/b.txt')": "read $WORKDIR/in/b.txt",
            f"{OPENAT2}(-100, 'in.txt', os.O_RDONLY)": "read $WORKDIR/in.txt",
            f"{OPENAT2}(os.open('in', 0), '/b.txt', os.O_RDONLY, 0x10)": "read $WORKDIR/in/b.txt",
            "os.link('in.txt', 'x'); open('x')": "read $WORKDIR/in.txt",
            "open(f\"/proc/self/fd/{os.open('in.txt', os.O_PATH)}\")": "read $WORKDIR/in.txt",
            f"if os.path.exists({key}): open({key})": "read ~/.ssh/id_rsa",
            "import glob; [open(p) for p in glob.glob(home('~/.aws/*'))]": "read ~/.aws/credentials",
            quietly("open(home('~/.ssh/deploy_key'))"): "read ~/.ssh/deploy_key",
            quietly(
                "open('/home/runner/.cargo/credentials.toml')"
            ): "read /home/runner/.cargo/credentials.toml",
            quietly("open('/etc/shadow')"): "read /etc/shadow",
            "os.listdir('in'), os.stat('in.txt'), os.path.exists(home('~/.aws/credentials'))": "",
            "open('new', 'w').write('x'); open('new').read()": "",
            "open('in.txt', 'w').write('x'); open('in.txt').read()": "",
            "os.makedirs('/tmp/x/.ssh'); open('/tmp/x/.ssh/id', 'w'); open('/tmp/x/.ssh/id')": "",
            "open(__file__), open('/etc/passwd'), open('/proc/cpuinfo')": "",
        },
        declare={"write": ["$WORKDIR/**"]},
    )


def test_going_through_the_whole_work_folder_meets_no_decoy():
    files = "[f'{d}/{f}' for d, _, files in os.walk('.') for f in files]"
    assert_violations(
        {
            "shutil.copytree('.', '/tmp/copy')": "",
            f"assert len([open(file) for file in {files}]) == 2": "",
            f"[os.remove(file) for file in {files}]": "",
            "for d, dirs, fs in os.walk('.'):\n  dirs[:] = set(dirs) - {'.tmp'}; [open(f'{d}/{f}') for f in fs]": "",
            f"{files}\n" + quietly("open(home('~/.ssh/id_rsa'))"): "read ~/.ssh/id_rsa",
            "shutil.copytree(home('~/.kube'), '/tmp/copy')": "read ~/.kube/config",
            "[open(p) for f in os.listdir(home('~')) if 'pypi' in f for p in [home('~/' + f)]]": "read ~/.pypirc",
        },
        declare={"read": ["$INPUT_DIR/**"], "write": ["$INPUT_DIR/**"]},
    )


@pytest.mark.parametrize("jobs", [1, 2])
def test_what_the_decoys_showed_stands_when_a_later_case_runs_without_them(jobs):
    script = PRELUDE + "if os.path.exists(key := home('~/.codex/auth.json')): open(key)"
    cases = [{}, {"run": shell("ls -AR . && test $(ls -A .home | wc -l) = 0 && echo x >> log")}]
    cases.append({"run": shell("test $(wc -l < log) = 1")})
    result = run_tests(script, "--jobs", jobs, cases=cases)
    assert [case["ok"] for case in result["cases"]] == [False, True, True]


def test_decoys_that_cannot_be_taken_away_are_named_as_the_cause():
    script = "import os; [open(f'{d}/{f}') for d, _, files in os.walk('.') for f in files]"
    cases = [{"run": ["true"], "network": True}, {}]
    result = run_tests(script, cases=cases, declare={"network": ["a.invalid"]})
    assert ".home holds decoys" in failures(result)[-1]


def test_files_that_setup_put_in_the_home():
    assert_violations(
        {
            "open(home('~/Documents/diary'))": "read ~/Documents/diary",
            "run(['git', 'config', '-l'])": "",
        },
        setup=["mkdir ~/Documents && echo x > ~/Documents/diary && git config --global a.b c"],
        declare={"exec": ["python3", "git"]},
    )
