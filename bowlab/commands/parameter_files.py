"""Parameters as people type them, in a YAML file or after -p."""

import re
from collections.abc import Hashable
from pathlib import Path

import yaml

from bowlab.core.errors import InputError


def parse_value(text: str) -> object:
    """Read the `text` after ``-p NAME`` as a value."""
    return _yaml(text, f"The value {text!r}")


def read_parameter_file(path: Path) -> dict[str, object]:
    """Read the parameters in the YAML file at `path`."""
    content = path.read_bytes()
    if re.search("(?m)(^|[:,-]) *\xa0".encode(), content):  # YAML takes it for part of a word
        raise InputError(f"{path} has no-break spaces, as pasted text can. Retype its spaces.")
    values = _yaml(content, str(path)) or {}
    if not isinstance(values, dict):
        raise InputError(f"{path} must hold lines of the form `name: value`.")
    return values


class _Loader(yaml.SafeLoader):
    """YAML with decimal numbers and Python's None, which refuses a name given twice."""

    def construct_mapping(
        self, node: yaml.MappingNode, deep: bool = False
    ) -> dict[Hashable, object]:
        """Build a dictionary, but refuse a repeated key, of which PyYAML would keep the last."""
        names = [str(key.value) for key, _ in node.value]
        if twice := {name for name in names if names.count(name) > 1}:
            raise yaml.YAMLError(f"it sets {', '.join(sorted(twice))} twice")
        return super().construct_mapping(node, deep)

    def construct_number(self, node: yaml.ScalarNode) -> int | float | str:
        """Read a number as decimal. In PyYAML's YAML 1.1, 010 is 8, 1:30 is 90 and 1e3 is text."""
        text = str(node.value)
        if re.fullmatch(_WHOLE, text):
            return int(text)
        if re.fullmatch(_EXPONENT, text):
            return int(float(text)) if float(text).is_integer() else float(text)
        if ":" in text:
            return text
        return self.construct_yaml_float(node) if "." in text else self.construct_yaml_int(node)


_TAG = "tag:yaml.org,2002:"
_WHOLE = r"[-+]?[0-9]+(_[0-9]+)*"
_EXPONENT = r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)[eE][-+]?[0-9]+"
_Loader.add_implicit_resolver(f"{_TAG}int", re.compile(f"({_WHOLE}|{_EXPONENT})$"), None)
_Loader.add_implicit_resolver(f"{_TAG}null", re.compile("None$"), None)
_Loader.add_constructor(f"{_TAG}int", _Loader.construct_number)
_Loader.add_constructor(f"{_TAG}float", _Loader.construct_number)
_Loader.add_constructor(f"{_TAG}timestamp", _Loader.construct_yaml_str)  # a folder named by date


def _yaml(source: str | bytes, what: str) -> object:
    """Parse YAML. If that fails, raise an InputError that calls the source `what`."""
    try:
        return yaml.load(source, _Loader)
    except yaml.reader.ReaderError:
        raise InputError(f"{what} is not UTF-8 text. Save it as that.") from None
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{what} is not valid YAML: {error}") from None
