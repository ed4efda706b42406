"""Programs that ask the tests' own runtimes which packages they have.

Each takes a JSON list of [name, module] and prints, for each, whether it was found, its version
and its start-up hooks.
"""

_PYTHON = """
import json, sys
from importlib import metadata, util

def describe(name, module):
    try:
        distribution = metadata.distribution(name)
    except Exception:
        distribution = None
    try:
        found = util.find_spec(module or name.lower().replace("-", "_")) is not None
    except Exception:
        found = False
    files = map(str, distribution and distribution.files or ())
    hooks = [
        file for file in files
        if "/" not in file and file.endswith((".pth", "sitecustomize.py", "usercustomize.py"))
    ]
    found = found or (distribution is not None and not module)
    return [found, distribution and distribution.version, sorted(hooks)]

print("\\n" + json.dumps([describe(*package) for package in json.loads(sys.argv[1])]))
"""

_NODE = """
const fs = require("fs"), path = require("path");
const fromSkill = require("module").createRequire(path.join(process.env.SKILL_DIR, "index.js"));

// A script finds the packages beside it, and many skills keep package.json in scripts/.
function nested(folder, depth) {
  const below = fs.readdirSync(folder, { withFileTypes: true }).filter((e) => e.isDirectory());
  return below.flatMap(({ name }) => {
    const child = path.join(folder, name);
    return name === "node_modules" ? [child] : depth ? nested(child, depth - 1) : [];
  });
}
const folders = [...nested(process.env.SKILL_DIR, 3), ...fromSkill.resolve.paths("any")];

function describe([name]) {
  for (const folder of folders) {
    try {
      const { version } = JSON.parse(fs.readFileSync(path.join(folder, name, "package.json")));
      return [true, version ?? null, []];
    } catch {}
  }
  return [false, null, []];
}

console.log("\\n" + JSON.stringify(JSON.parse(process.argv[1]).map(describe)));
"""

PROBES = {"pypi": ("python3", "-c", _PYTHON), "npm": ("node", "-e", _NODE)}
