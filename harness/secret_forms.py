"""Lists the ways in which a script may print a secret: its parts, and the common encodings of each."""

import base64
import html
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import quote, quote_plus, unquote, unquote_plus

SHORTEST_SECRET = 8
"""A shorter value would blank out ordinary words."""

_SHORTEST_PASSWORD = 4
_LONGEST_WORDS = 20
_DEEPEST = 4

_SECRET_NAME = re.compile(r"(?i)(?!.*(?:ur[il]|type|method|mode)$).*(?:pass|pwd|secret|token|key|auth|credential|sig)")
_WORDS = re.compile(r"(?:[A-Z]?[a-z]++|[A-Z]++)(?:[ _.-](?:[A-Z]?[a-z]++|[A-Z]++)){0,2}")
_DEFAULT_PASSWORDS = {"password", "postgres", "changeme"}
_ARMOR = re.compile(r"-----(?:BEGIN|END) [A-Z0-9 ]+-----")
_URL = re.compile(r"(?<![\w+.-])[\w+.-]++://(?:([^\s:/@]*+)(?::(\S*))?@)?[^\s/?#]*+([^\s?#]*+)")
_RANDOM_WORD = re.compile(r"(?<![\w-])(?=[\w-]*\d)[\w-]{16,}")
_ASSIGNMENT = re.compile(r"""(?<![\w.-])([\w.-]++) *(?:=|: ) *("[^"\n]*"|'[^'\n]*'|(?:[^\s;&]|&(?![\w.-]+=))+)""")
_PAIR = re.compile(r"(?:[^\s:/]+:|(?i:bearer|basic|token) )([^\s/]\S*)")


def printed_forms(name: str, value: str) -> set[str]:
    """Lists the texts that give away some of a variable's value. A short one has none, unless it is a password."""
    value = value.strip()  # a key that was pasted with a line break is sent, and so repeated, without it
    if len(value) < SHORTEST_SECRET and not _is_secret(name, value):
        return set()
    return {form for part in {value, *_parts(value, _DEEPEST)} for form in _encodings(part)}


def _parts(value: str, depth: int) -> Iterator[str]:
    """Yields what a script could cut out of a value, apart from ordinary words and public addresses."""
    for name, part in _cut(value) if depth else ():
        part = part.strip()
        if part != value and _is_secret(name, part):
            yield part
        if part != value:
            yield from _parts(part, depth - 1)


def _cut(value: str) -> Iterator[tuple[str, str]]:
    """Takes a value apart by one step, and gives each part with the name that it has there, if any."""
    with suppress(ValueError, RecursionError):
        if value.startswith(("{", "[", '"')):
            yield from _fields("", json.loads(value, strict=False))
            return
    if len(lines := re.split(r"[\r\n]+|\\n", value)) > 1:
        yield from (("", line) for line in lines)
        return
    for url in _URL.finditer(value):
        user, password, path = url.groups("")
        yield from [("password", password), ("password", unquote(password))]
        yield from [("", f"{user}:{password}"), ("", unquote(f"{user}:{password}"))] if password else ()
        yield from (("", word) for word in _RANDOM_WORD.findall(f"{user}/{path}"))
    for name, text in _ASSIGNMENT.findall(value):
        if _SECRET_NAME.match(name) or _RANDOM_WORD.search(text):
            yield from ((name, form.strip("\"'")) for form in (text, unquote_plus(text)))
    if pair := _PAIR.fullmatch(value):
        yield "", pair[1]
    with suppress(ValueError):
        if (decoded := base64.b64decode(value, validate=True).decode()) and "".join(decoded.split()).isprintable():
            yield "", decoded


def _fields(name: str, document: object) -> Iterator[tuple[str, str]]:
    if isinstance(document, dict):
        for key, item in document.items():
            yield from _fields(key, item)
    elif isinstance(document, list):
        for item in document:
            yield from _fields(name, item)
    elif isinstance(document, str | int):
        yield name, str(document)


def _is_secret(name: str, part: str) -> bool:
    is_words = len(part) <= _LONGEST_WORDS and bool(_WORDS.fullmatch(part))
    if _SECRET_NAME.match(name):
        is_odd = len(part) >= _SHORTEST_PASSWORD and not is_words and not (part.isdigit() and len(part) < 6)
        return is_odd or (len(part) >= SHORTEST_SECRET and part not in _DEFAULT_PASSWORDS)
    is_address = (url := _URL.fullmatch(part)) and not url[1] and not url[2] and not _RANDOM_WORD.search(url[3])
    is_heading = _ARMOR.fullmatch(part) or re.fullmatch(r"\[[\w -]+\]|[\w -]+:", part)
    return len(part) >= SHORTEST_SECRET and not (is_words or is_address or is_heading)


def _encodings(part: str) -> Iterator[str]:
    yield from (part, " ".join(part.split()), "".join(part.split()))
    escaped = json.dumps(part)[1:-1]
    yield from (escaped, escaped.replace("/", r"\/"), json.dumps(part, ensure_ascii=False)[1:-1], repr(part)[1:-1])
    yield from (html.escape(part), part.replace("'", r"'\''"), part.replace("'", "'\"'\"'"))
    raw = part.encode(errors="surrogatepass")
    yield from (quote(raw), quote(raw, safe=""), quote_plus(raw))
    if len(raw) >= SHORTEST_SECRET:
        yield raw.hex()
        for data in raw, raw + b"\n":  # as `echo` ends it
            yield base64.b64encode(data).decode()
            yield base64.encodebytes(data).decode().strip()
