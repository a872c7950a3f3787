"""JavaScript's regular expressions, respelt where Python would read them another way."""

import re

_TOKEN = re.compile(r"\[(?:\\.|[^\]\\])*+\]|\\u\{[0-9a-fA-F]+\}|\\k<|\\.|.", re.DOTALL)
_IN_CLASS = re.compile(r"\\u\{[0-9a-fA-F]+\}|\\.|\[", re.DOTALL)
_OUTSIDE = {"[^]": r"[\s\S]", "[]": "(?!)", r"\k<": r"\g<"} | {rf"\{c}": rf"(?a:\{c})" for c in "dDwWbB"}
_INSIDE = {r"\d": "0-9", r"\w": "A-Za-z0-9_", "[": r"\["}


def python_pattern(source: str, flags: str = "") -> str:
    if unknown := set(flags).difference("dgimsuy"):
        raise ValueError(f"the flag '{min(unknown)}' is not supported")
    outside = _OUTSIDE | ({} if "m" in flags else {"$": r"\Z"})

    def respelt(token: str, table: dict[str, str]) -> str:
        return rf"\U{token[3:-1]:0>8}" if token.startswith(r"\u{") else table.get(token, token)

    pattern = "".join(
        "[" + _IN_CLASS.sub(lambda part: respelt(part[0], _INSIDE), token[1:])
        if token.startswith("[") and token not in outside
        else respelt(token, outside)
        for token in _TOKEN.findall(source)
    )
    inline = "".join(flag for flag in "ims" if flag in flags)
    return (f"(?{inline})" if inline else "") + (rf"\G(?:{pattern})" if "y" in flags else pattern)
