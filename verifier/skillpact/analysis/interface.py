"""What a person can ask of a script: whether it is a program, its subcommands and its MCP tools."""

import ast
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from skillpact.analysis.syntax import Expression, Invocation, Module, Node
from skillpact.analysis.traits import first_sentence

if TYPE_CHECKING:
    from skillpact.analysis.python_code import PythonModule

_PYTHON_PARSERS = {"argparse", "optparse", "click", "typer", "docopt", "fire"}
_NODE_PARSERS = {"commander", "yargs", "meow", "cac"}
_MCP_LIBRARIES = {"mcp", "fastmcp"}
_DECLARATIONS = (
    ast.Import, ast.ImportFrom, ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Assign,
    ast.AnnAssign, ast.Try,
)  # fmt: skip


def describe_python(module: "PythonModule") -> None:
    traits = module.traits
    libraries = {each.module.partition(".")[0] for each in traits.imports}
    traits.summary = first_sentence(ast.get_docstring(module.tree) or "")
    traits.has_help = bool(libraries & _PYTHON_PARSERS)
    traits.is_program = _is_program(module.tree)
    subcommands = [
        (
            ast.unparse(site.node.func),
            _text(call.argument(0, "name")),
            _text(call.argument(-1, "help")),
        )
        for site, call in _calls(module, "add_parser")
    ]
    for _, call in _calls(module, "Tool") if libraries & _MCP_LIBRARIES else ():
        traits.mcp_tools[_text(call.argument(0, "name"))] = _text(call.argument(-1, "description"))
    for function in module.definitions:
        for decorator in function.decorator_list:
            dotted = ast.unparse(decorator).partition("(")[0]
            used = module.lower(decorator, module.top)
            name = _text(used.argument(0, "name")) if isinstance(used, Invocation) else ""
            summary = first_sentence(ast.get_docstring(function) or "")
            if dotted.endswith(".tool") and libraries & _MCP_LIBRARIES:
                traits.mcp_tools[name or function.name] = summary
            elif dotted.endswith(".command") and dotted != "click.command" and traits.has_help:
                subcommands.append((dotted, name or function.name.replace("_", "-"), summary))
    # The first to be added are the outermost, and only those follow the script's name.
    outermost = {
        name: summary for adder, name, summary in subcommands if adder == subcommands[0][0]
    }
    if "typer" not in libraries or len(outermost) > 1:  # typer's only command takes no name
        traits.subcommands = outermost


def describe_node(module: Module) -> None:
    traits, text = module.traits, module.traits.source.text
    libraries = {each.module for each in traits.imports}
    comment = re.match(r"(?:#!.*\n)?\s*(?://|/\*+)[\s*]*([^\W\d].*)", text)
    traits.summary = first_sentence(comment[1].removesuffix("*/")) if comment else ""
    traits.has_help = "--help" in text or bool(libraries & _NODE_PARSERS)
    if text.startswith("#!") or re.search(r"process\.argv|require\.main|import\.meta\.main", text):
        traits.is_program = True
    elif re.search(r"(?m)^\s*export |\bexports\b|\b(document|window)\.", text):
        traits.is_program = False
    if any(name.startswith("@modelcontextprotocol/") for name in libraries):
        for _, call in (*_calls(module, "tool"), *_calls(module, "registerTool")):
            traits.mcp_tools[_text(call.argument(0))] = _text(call.argument(1))
    for _, call in _calls(module, "command") if libraries & _NODE_PARSERS else ():
        traits.subcommands[_text(call.argument(0)).partition(" ")[0]] = ""


def _calls(module: Module, name: str) -> Iterator[tuple[Node, Invocation]]:
    for site in sorted(module.calls.get(name, ()), key=lambda site: site.line):
        if isinstance(call := site.lowered(), Invocation):
            yield site, call


def _text(expression: Expression | None) -> str:
    """Empty unless it is written out."""
    lowered = expression.lowered() if isinstance(expression, Node) else expression
    return lowered if isinstance(lowered, str) else ""


def _is_program(module: ast.Module) -> bool | None:
    for node in module.body:
        if isinstance(node, ast.If) and "__main__" in ast.dump(node.test):
            # Some helpers have the guard only in order to say that they are not to be run.
            first = node.body[0]
            return not isinstance(first, ast.Raise) or "Exit" in ast.dump(first)
    acts = (
        not isinstance(node, _DECLARATIONS)
        and not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))
        for node in module.body
    )
    return None if any(acts) else False
