"""From what code imports and package files list, to a contract's required packages."""

import sys
from collections.abc import Iterable, Iterator
from typing import Any

from packaging.utils import canonicalize_name

from skillpact.analysis.project import Listed, python_packages
from skillpact.analysis.scripts import Code, CodeFile
from skillpact.analysis.traits import Import

# Well-known modules whose package has another name.
_PACKAGE_OF = {
    "PIL": "Pillow",
    "yaml": "PyYAML",
    "cv2": "opencv-python",
    "sklearn": "scikit-learn",
    "skimage": "scikit-image",
    "bs4": "beautifulsoup4",
    "docx": "python-docx",
    "pptx": "python-pptx",
    "dotenv": "python-dotenv",
    "dateutil": "python-dateutil",
    "frontmatter": "python-frontmatter",
    "fitz": "PyMuPDF",
    "mpl_toolkits": "matplotlib",
    "win32com": "pywin32",
    "Bio": "biopython",
    "jwt": "PyJWT",
    "serial": "pyserial",
    "github": "PyGithub",
    "git": "GitPython",
    "Crypto": "pycryptodome",
    "googleapiclient": "google-api-python-client",
    "google.genai": "google-genai",
    "google.generativeai": "google-generativeai",
    "google.auth": "google-auth",
    "google.oauth2": "google-auth",
}
_STANDARD = sys.stdlib_module_names | {"__main__", "imghdr", "cgi", "distutils", "compression"}


def foreign_imports(code: Code, scripts: Iterable[CodeFile]) -> list[Import]:
    """Each module once, and optional only if every import of it is."""
    is_optional: dict[tuple[str, str], bool] = {}
    for each in sorted(wanted for script in scripts for wanted in script.traits.imports):
        module = each.module
        if each.ecosystem == "pypi":
            steps = module.split(".")
            if steps[0] in _STANDARD or steps[0] in code.own_modules:
                continue
            module = ".".join(steps[: 2 if steps[0] == "google" else 1])
        key = each.ecosystem, module
        is_optional[key] = is_optional.get(key, True) and each.is_optional
    return [Import(*key, optional) for key, optional in is_optional.items()]


def listed_for(scripts: list[CodeFile], listed: Iterable[Listed]) -> dict[tuple[str, str], Listed]:
    """Those of the package files and of the scripts' own blocks, by ecosystem and name."""
    inline = (text for each in scripts if each.inline for text in each.inline.dependencies or ())
    packages = (*listed, *python_packages(inline))
    return {(each.ecosystem, canonicalize_name(each.name)): each for each in packages}


def required_packages(
    code: Code, scripts: list[CodeFile], listed: Iterable[Listed]
) -> Iterator[dict[str, Any]]:
    left = listed_for(scripts, listed)
    for ecosystem, module, is_optional in foreign_imports(code, scripts):
        name = _PACKAGE_OF.get(module, module) if ecosystem == "pypi" else module
        package = left.pop((ecosystem, canonicalize_name(name)), Listed(ecosystem, name))
        yield requirement(package, module, is_optional=is_optional)
    yield from map(requirement, left.values())


def requirement(package: Listed, module: str = "", *, is_optional: bool = False) -> dict[str, Any]:
    is_implied = module in (package.name, package.name.lower().replace("-", "_"))
    fields = {
        "ecosystem": package.ecosystem,
        "name": package.name,
        "version": package.version,
        "import": None if is_implied else module,
        "optional": is_optional,
    }
    return {key: value for key, value in fields.items() if value}
