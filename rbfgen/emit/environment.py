"""Jinja, set up so that a template reads as the C that it becomes."""

import re
import textwrap
from functools import cache

import jinja2
from jinja2.ext import Extension

from rbfgen.emit import text, unrolling

_PREFIXES = {
    "net_": "{{ name }}_",
    "NET_": "{{ NAME }}_",
    "layer_": "{{ layer.name }}_",
    "LAYER_": "{{ layer.name | upper }}_",
}
_PREFIX = re.compile(rf"\b({'|'.join(_PREFIXES)})")
_TAG = re.compile(r"(\{\{.*?\}\}|\{%.*?%\}|\{#.*?#\})", re.DOTALL)
_STRING = re.compile(r'"[^"]*"')
_CALL_BLOCK = re.compile(r"^( *)(\{% call\b.*?%\})|(\{% endcall %\})", re.MULTILINE)


class _PlainC(Extension):
    """Two conveniences, applied to a template's source and so never to a user's text.

    net_ and NET_ stand for the export's prefix, and layer_ and LAYER_ for the current layer's,
    in the C and in a tag's double-quoted strings. A call block keeps the indent it is written at.
    """

    def preprocess(self, source: str, name: str | None, filename: str | None = None) -> str:
        def in_string(string: re.Match[str]) -> str:
            joined = _PREFIX.sub(lambda found: f'" ~ ({_PREFIXES[found[1]][2:-3]}) ~ "_', string[0])
            return f"({joined})" if joined != string[0] else joined

        parts = _TAG.split(source)
        parts[0::2] = [_PREFIX.sub(lambda found: _PREFIXES[found[1]], part) for part in parts[0::2]]
        parts[1::2] = [_STRING.sub(in_string, part) for part in parts[1::2]]
        return _CALL_BLOCK.sub(
            lambda found: (
                f"{found[3]}{{% endfilter %}}"
                if found[3]
                else f"{{% filter block({len(found[1])}) %}}{found[2]}"
            ),
            "".join(parts),
        )


@cache
def environment() -> jinja2.Environment:
    jinja = jinja2.Environment(
        loader=jinja2.PackageLoader("rbfgen"),
        undefined=jinja2.StrictUndefined,
        extensions=[_PlainC],
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    jinja.filters.update(
        at_least=text.at_least,
        block=lambda lines, indent: textwrap.indent(lines.rstrip(), " " * indent) + "\n",
        c_string=text.c_string,
        at_index=text.at_index,
        code=lambda lines, indent=4: jinja2.filters.do_indent(
            textwrap.dedent(lines).strip(), indent
        ),
        filled=lambda items: "\n".join(text.fill(items, text.LINE_LENGTH - 8)),
        commented=text.commented,
        dedent=textwrap.dedent,
        each=lambda pattern, numbers: [pattern.format(number) for number in numbers],
        operands=lambda items: "\n          ".join(text.fill(items, 80)).removesuffix(","),
        float=text.float_literal,
        float_bits=lambda value: text.hex_literal(text.float_bits(value)),
        hex=text.hex_literal,
        initialiser=text.initialiser,
        int32=text.int32_literal,
        parenthesised=lambda literal: f"({literal})" if literal.startswith("-") else literal,
        quoted=text.quoted,
        scale=text.scale_literal,
        wrap=text.wrap,
    )
    jinja.tests.update(declaring=text.is_declaring)
    jinja.globals.update(unroll=unrolling.unroll, whole=unrolling.whole)
    return jinja
