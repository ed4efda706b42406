"""From the modules that code imports, to the packages that provide them."""

import re
import sys
from collections.abc import Iterable, Iterator

from skillpact.analysis.found import Listed
from skillpact.analysis.scripts import Contents
from skillpact.analysis.traits import Import, Traits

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
    "attr": "attrs",
    "OpenSSL": "pyOpenSSL",
    "magic": "python-magic",
    "z3": "z3-solver",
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
_STANDARD = sys.stdlib_module_names | {
    "__main__",
    "imghdr",
    "cgi",
    "distutils",
    "compression",
    "_typeshed",
}


def imports_of_others(contents: Contents, traits: Traits) -> Iterator[tuple[Import, int]]:
    """Of other people's packages, each by its top module and with its line."""
    for wanted, line in traits.imports.items():
        steps = wanted.module.split(".")
        if wanted.ecosystem != "pypi":
            yield wanted, line
        elif steps[0] not in _STANDARD and steps[0] not in contents.own_modules:
            yield wanted._replace(module=".".join(steps[: 2 if steps[0] == "google" else 1])), line


def package_of(wanted: Import) -> Listed:
    is_python = wanted.ecosystem == "pypi"
    name = _PACKAGE_OF.get(wanted.module, wanted.module) if is_python else wanted.module
    return Listed(wanted.ecosystem, name)


def imported_packages(contents: Contents) -> Iterable[tuple[Traits, Listed, int]]:
    files = contents.traits.values()
    return [
        (t, package_of(each), line) for t in files for each, line in imports_of_others(contents, t)
    ]


def package_key(ecosystem: str, name: str) -> tuple[str, str]:
    """The same for every spelling of one package."""
    return ecosystem, re.sub(r"[-_.]+", "-", name).lower() if ecosystem == "pypi" else name
