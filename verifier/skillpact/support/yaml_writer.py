"""A JSON value as YAML that means the same in versions 1.1 and 1.2."""

import re
from typing import Any

import yaml

_TEXT = "tag:yaml.org,2002:str"
_WORD = re.compile(r"[A-Za-z][A-Za-z0-9_./-]*")


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.ScalarNode:
        """Only a word goes without quotes: other text may be a number in some version of YAML."""
        return self.represent_scalar(_TEXT, text, None if _WORD.fullmatch(text) else '"')


_Dumper.add_representer(str, _Dumper.represent_text)


def as_yaml(value: Any) -> str:
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=2**31)
