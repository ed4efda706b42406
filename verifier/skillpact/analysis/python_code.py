"""The traits of a Python file."""

import ast
import re
import warnings
from collections.abc import Iterator

from skillpact.analysis.commands import note_command
from skillpact.analysis.shell_code import note_script
from skillpact.analysis.traits import HOLE, Import, Traits, first_sentence

# Each pattern is for the dotted name of a call, with imports written out.
_READS = re.compile(
    r".*\.(read_(text|bytes|csv|excel|json|parquet|table|h5ad|file)|imread|loadtxt|load_workbook"
    r"|PdfReader|Presentation|Document|ZipFile|readFile)|shutil\.(copy\w*|make_archive)"
    r"|(numpy|torch|joblib)\.load|sqlite3\.connect|.*\b(ElementTree|etree|minidom|SeqIO)\.parse"
)
_WRITES = re.compile(
    r".*\.(write_(text|bytes|h5ad|html|image)|mkdir|touch|unlink|rmdir|save|savefig|imwrite|savetxt"
    r"|to_(csv|excel|parquet)|extractall)|shutil\.(copy\w*|move|rmtree|make_archive)"
    r"|os\.(makedirs|remove|rename|replace|symlink|chmod)"
)
_REQUESTS = re.compile(
    r"(requests|httpx)\.(get|post|put|patch|delete|head|request|stream|Session|(Async)?Client)"
    r"|urllib\.request\.(urlopen|urlretrieve|build_opener)|urllib3\.(request|PoolManager)"
    r"|aiohttp\.(ClientSession|request)|websockets?\.(connect|create_connection)"
)
_CONNECTIONS = re.compile(r"http\.client\.HTTPS?Connection|smtplib\.SMTP(_SSL)?|ftplib\.FTP")
_STARTS = re.compile(
    r"subprocess\.(run|Popen|call|check_call|check_output|getoutput|getstatusoutput)"
    r"|os\.(system|popen|exec[lv]p?e?)|asyncio\.create_subprocess_(exec|shell)"
)
_VARIABLES = ("os.getenv", "os.environ.get")
_PARSERS = {"argparse", "optparse", "click", "typer", "docopt", "fire"}
_MCP_LIBRARIES = {"mcp", "fastmcp"}
_DEFINITIONS = (ast.Import, ast.ImportFrom, ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_LEAVES = (ast.Name, ast.Constant, ast.expr_context, ast.operator, ast.cmpop, ast.alias)
_MAX_STEPS = 6  # from a name to its value, and on
_LONGEST_TEXT = 1000


def survey_python(text: str) -> Traits:
    """A file that Python cannot parse shows nothing."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return _Survey(ast.parse(text)).run()
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        traits = Traits()
        traits.is_understood, traits.is_program = False, "__main__" in text or None
        return traits


def _nodes_of(module: ast.Module) -> list[ast.AST]:
    """In the order of `ast.walk`, but without the leaves, which are most and say nothing alone."""
    nodes: list[ast.AST] = [module]
    for node in nodes:
        for value in vars(node).values():
            for child in value if isinstance(value, list) else (value,):
                if isinstance(child, ast.AST) and not isinstance(child, _LEAVES):
                    nodes.append(child)
    return nodes


class _Survey:
    def __init__(self, module: ast.Module) -> None:
        self._module, self._traits = module, Traits()
        self._nodes = _nodes_of(module)
        self._imported: dict[str, str] = {}
        self._values: dict[str, ast.expr] = {}  # the first that each name is given, in any scope
        self._outermost = ""

    def run(self) -> Traits:
        traits = self._traits
        self._note_imports()
        for name, value in (pair for node in self._nodes for pair in _bindings(node)):
            self._values.setdefault(name, value)
        for name, value in self._values.items():
            traits.note_constant(name, self._text(value), value.lineno)
        libraries = {each.module.partition(".")[0] for each in traits.imports}
        for node in self._nodes:
            if isinstance(node, ast.Call):
                self._note_call(node, serves_mcp=bool(libraries & _MCP_LIBRARIES))
            elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                self._note_decorators(node, libraries)
            elif isinstance(node, ast.Subscript) and self._dotted(node.value) == "os.environ":
                traits.note_variable(self._text(node.slice))
        if "typer" in libraries and len(traits.subcommands) == 1:  # it then takes no name
            traits.subcommands.clear()
        traits.summary = first_sentence(ast.get_docstring(self._module) or "")
        traits.has_help = bool(libraries & _PARSERS)
        traits.is_program = _is_program(self._module)
        return traits.conclude()

    def _note_imports(self) -> None:
        guarded = {
            inner
            for node in self._nodes
            if isinstance(node, ast.Try) and not any(map(_gives_up, node.handlers))
            for inner in node.body
        }
        for node in self._nodes:
            if not isinstance(node, ast.Import | ast.ImportFrom):
                continue
            source = f"{node.module}." if isinstance(node, ast.ImportFrom) and node.module else ""
            for alias in node.names:
                module, top = source + alias.name, alias.name.partition(".")[0]
                self._imported[alias.asname or top] = module if alias.asname or source else top
                paths = {module.replace(".", "/"), source[:-1].replace(".", "/")} - {""}
                self._traits.includes |= {p + end for p in paths for end in (".py", "/__init__.py")}
                if not getattr(node, "level", 0):
                    self._traits.note_import(Import("pypi", module, node in guarded), node.lineno)

    def _note_call(self, call: ast.Call, *, serves_mcp: bool) -> None:
        traits, name, line = self._traits, self._dotted(call.func), call.lineno
        first = call.args[0] if call.args else _keyword(call, "url", "args", "name", "base_url")
        if name in _VARIABLES:
            traits.note_variable(self._text(first))
        elif _STARTS.fullmatch(name):
            self._note_start(call, name, first)
        elif _REQUESTS.fullmatch(name):
            url = (
                call.args[1] if name.endswith((".request", ".stream")) and call.args[1:] else first
            )
            traits.reach(self._text(url), line)
        elif _CONNECTIONS.fullmatch(name):
            traits.reach(f"https://{self._text(first)}", line)
        elif name.endswith(".add_parser"):
            self._note_subcommand(name, self._text(first), self._text(_keyword(call, "help"), ""))
        elif serves_mcp and name.endswith(".Tool"):
            traits.mcp_tools[self._text(first)] = self._text(_keyword(call, "description"), "")
        else:
            self._note_file(call, name)

    def _note_file(self, call: ast.Call, name: str) -> None:
        is_about_own_file = "__file__" in self._text(call.args[0] if call.args else call.func)
        if name == "open" or name.endswith((".open", ".ZipFile")):
            texts = (self._text(each) for each in (*call.args[:2], _keyword(call, "mode")))
            mode = next((text for text in texts if re.fullmatch("[rwaxbt+]+(:.*)?", text)), "r")
            writes, reads = bool(re.match("[^:]*[wax+]", mode)), mode.startswith("r")
            reads &= name != "webbrowser.open"
        else:
            is_blank = name.endswith(("Presentation", "Document")) and not call.args
            writes = bool(_WRITES.fullmatch(name))
            reads = bool(_READS.fullmatch(name)) and not is_blank
        if reads and not is_about_own_file:
            self._traits.read(call.lineno)
        if writes:
            self._traits.write(call.lineno)

    def _note_start(self, call: ast.Call, name: str, first: ast.expr | None) -> None:
        command = self._followed(first)
        while isinstance(command, ast.BinOp) and not isinstance(command.left, ast.Constant):
            command = self._followed(command.left)
        if isinstance(command, ast.List | ast.Tuple):
            note_command(self._traits, [*map(self._text, command.elts)], call.lineno)
        elif "exec" in name:
            note_command(self._traits, [*map(self._text, call.args)], call.lineno)
        else:
            note_script(self._traits, self._text(first), call.lineno)

    def _note_decorators(
        self, function: ast.FunctionDef | ast.AsyncFunctionDef, libraries: set[str]
    ) -> None:
        for decorator in function.decorator_list:
            call = decorator if isinstance(decorator, ast.Call) else ast.Call(decorator, [], [])
            dotted = self._dotted(call.func)
            name = self._text(call.args[0] if call.args else _keyword(call, "name"), "")
            summary = first_sentence(ast.get_docstring(function) or "")
            if dotted.endswith(".tool") and libraries & _MCP_LIBRARIES:
                self._traits.mcp_tools[name or function.name] = summary
            elif dotted.endswith(".command") and dotted != "click.command" and libraries & _PARSERS:
                self._note_subcommand(dotted, name or function.name.replace("_", "-"), summary)

    def _note_subcommand(self, adder: str, name: str, summary: str) -> None:
        """The first to be added are the outermost, and only those follow the script's name."""
        self._outermost = self._outermost or adder
        if adder == self._outermost:
            self._traits.subcommands[name] = summary

    def _dotted(self, node: ast.expr) -> str:
        if isinstance(node, ast.Attribute):
            return f"{self._dotted(node.value)}.{node.attr}"
        return self._imported.get(node.id, node.id) if isinstance(node, ast.Name) else "?"

    def _followed(self, node: ast.expr | None) -> ast.expr | None:
        return self._values.get(node.id, node) if isinstance(node, ast.Name) else node

    def _text(self, node: ast.expr | None, unknown: str = HOLE, steps: int = _MAX_STEPS) -> str:
        """The string that an expression gives, as far as that can be told."""
        parts = self._parts(node) if steps else []
        texts = (p if isinstance(p, str) else self._text(p, unknown, steps - 1) for p in parts[:8])
        return "".join(texts)[:_LONGEST_TEXT] if parts else unknown

    def _parts(self, node: ast.expr | None) -> list[ast.expr | str]:
        match node:
            case ast.Constant(value=str(text)) | ast.Name(id="__file__" as text):
                return [text]
            case ast.Attribute() if self._dotted(node) == "sys.executable":
                return ["python3"]
            case ast.Name(id=name) | ast.Attribute(attr=name) if name in self._values:
                return [self._values[name]]
            case ast.Attribute(value=inner, attr="parent" | "read_text" | "open"):
                return [inner]
            case ast.JoinedStr(values=values):
                return [
                    getattr(v, "value", v) if isinstance(v, ast.FormattedValue) else v
                    for v in values
                ]
            case ast.BinOp(left=left, op=operator, right=right):
                return [left, "/" if isinstance(operator, ast.Div) else "", right]
            case ast.BoolOp(values=[*_, last]):
                return [last]
            case ast.Call():
                return self._parts_of_call(node)
        return []

    def _parts_of_call(self, call: ast.Call) -> list[ast.expr | str]:
        name = self._dotted(call.func)
        if name in _VARIABLES:
            return [*call.args[1:2]]
        if name == "os.path.join":
            return [part for each in call.args for part in ("/", each)][1:]
        if isinstance(call.func, ast.Attribute) and re.search(r"\.(r?strip|format|resolve)$", name):
            return [call.func.value]
        passes_through = re.search(r"\b(str|Path|Request|urljoin|which|dirname|abspath)$", name)
        return [*call.args[:1]] if passes_through else []


def _bindings(node: ast.AST) -> Iterator[tuple[str, ast.expr]]:
    if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
        for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
            if name := getattr(target, "id", None) or getattr(target, "attr", None):
                yield name, node.value
    elif isinstance(node, ast.arguments):
        for parameter, default in zip(node.args[::-1], node.defaults[::-1], strict=False):
            if isinstance(default, ast.Constant) and isinstance(default.value, str):
                yield parameter.arg, default


def _keyword(call: ast.Call, *names: str) -> ast.expr | None:
    return next((keyword.value for keyword in call.keywords if keyword.arg in names), None)


def _gives_up(handler: ast.ExceptHandler) -> bool:
    return any(
        isinstance(node, ast.Raise)
        or "exit" in (getattr(node, "attr", ""), getattr(node, "id", ""))
        for node in ast.walk(handler)
    )


def _is_program(module: ast.Module) -> bool | None:
    for node in module.body:
        if isinstance(node, ast.If) and "__main__" in ast.dump(node.test):
            # Some helpers have the guard only in order to say that they are not to be run.
            is_refusal = isinstance(node.body[0], ast.Raise) and "Exit" not in ast.dump(
                node.body[0]
            )
            return not is_refusal
    acts = (
        not isinstance(node, (*_DEFINITIONS, ast.Assign, ast.AnnAssign, ast.Try))
        and not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))
        for node in module.body
    )
    return None if any(acts) else False
