"""Translates JavaScript's regular expressions, which `claude plugin eval` uses, into Python's."""

import re

_JS_TOKEN = re.compile(r"\[(?>(?:\\.|[^\]\\])*)\]?|\\u\{[0-9a-fA-F]+\}|\\k<|\\.|.", re.DOTALL)
_JS_TOKEN_IN_CLASS = re.compile(r"\\u\{[0-9a-fA-F]+\}|\\.|\[", re.DOTALL)
_RESPELT = {"[^]": r"[\s\S]", "[]": "(?!)", r"\k<": r"\g<"} | {rf"\{c}": rf"(?a:\{c})" for c in "dDwWbB"}
_RESPELT_IN_CLASS = {r"\d": "0-9", r"\w": "A-Za-z0-9_", "[": r"\["}


def python_pattern(source: str, flags: str = "") -> str:
    """Respells a JavaScript regular expression where Python would read it another way."""
    if unknown := set(flags).difference("dgimsuy"):
        raise ValueError(f"the flag '{min(unknown)}' is not supported")
    outside = _RESPELT | ({} if "m" in flags else {"$": r"\Z"})

    def respelt(token: str, table: dict[str, str]) -> str:
        return rf"\U{token[3:-1]:0>8}" if token.startswith(r"\u{") else table.get(token, token)

    pattern = "".join(
        "[" + _JS_TOKEN_IN_CLASS.sub(lambda part: respelt(part[0], _RESPELT_IN_CLASS), token[1:])
        if token.startswith("[") and token not in outside
        else respelt(token, outside)
        for token in _JS_TOKEN.findall(source)
    )
    inline = "".join(flag for flag in "ims" if flag in flags)
    return (f"(?{inline})" if inline else "") + (rf"\G(?:{pattern})" if "y" in flags else pattern)
