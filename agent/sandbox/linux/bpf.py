"""Assembles rules about system calls into a seccomp program."""

import errno
import struct
from collections.abc import Iterable
from typing import NamedTuple

from .syscalls import AUDIT_ARCHITECTURES, MACHINE, NEWEST_REVIEWED, NUMBERS

ALLOW = 0x7FFF0000
ASK_SUPERVISOR = 0x7FC00000
_LOAD, _AND, _JUMP_IF_EQUAL, _JUMP_IF_GREATER, _RETURN = 0x20, 0x54, 0x15, 0x25, 0x06
_NUMBER, _ARCHITECTURE, _ARGUMENTS = 0, 4, 16
_WHOLE_WORD = 0xFFFFFFFF


class Argument(NamedTuple):
    """Holds when half of an argument, masked, equals a value."""

    position: int
    value: int
    mask: int = _WHOLE_WORD
    high_half: bool = False


class Rule(NamedTuple):
    """For each call the first rule whose conditions all hold decides. A call that none decides is allowed."""

    calls: str
    """Names, with spaces between. Those that this architecture lacks are skipped."""
    action: int
    conditions: tuple[Argument, ...] = ()


def fail(code: int) -> int:
    return 0x00050000 | code


def assemble(rules: Iterable[Rule]) -> bytes:
    bodies: dict[str, bytes] = {}
    decided = set()
    for rule in rules:
        for call in rule.calls.split():
            bodies[call] = bodies.get(call, b"") + _test(rule)
            if not rule.conditions:
                decided.add(call)
    # The kernel compiles the program for every command, so calls that are treated alike share their instructions.
    alike: dict[bytes, list[int]] = {}
    for call, body in bodies.items():
        if call in NUMBERS:
            alike.setdefault(body if call in decided else body + _op(_RETURN, ALLOW), []).append(NUMBERS[call])
    program = [
        _op(_LOAD, _ARCHITECTURE),
        _op(_JUMP_IF_EQUAL, AUDIT_ARCHITECTURES[MACHINE], skip_if_true=1),
        _op(_RETURN, fail(errno.ENOSYS)),
        _op(_LOAD, _NUMBER),
        _op(_JUMP_IF_GREATER, NEWEST_REVIEWED, skip_if_false=1),
        _op(_RETURN, fail(errno.ENOSYS)),
    ]
    for body, (*numbers, last) in alike.items():
        program += [_op(_JUMP_IF_EQUAL, number, len(numbers) - index) for index, number in enumerate(numbers)]
        program += [_op(_JUMP_IF_EQUAL, last, skip_if_false=len(body) // 8), body]
    return b"".join([*program, _op(_RETURN, ALLOW)])


def _test(rule: Rule) -> bytes:
    code = _op(_RETURN, rule.action)
    for argument in reversed(rule.conditions):
        load = _op(_LOAD, _ARGUMENTS + 8 * argument.position + 4 * argument.high_half)
        mask = b"" if argument.mask == _WHOLE_WORD else _op(_AND, argument.mask)
        code = load + mask + _op(_JUMP_IF_EQUAL, argument.value, skip_if_false=len(code) // 8) + code
    return code


def _op(code: int, operand: int, skip_if_true: int = 0, skip_if_false: int = 0) -> bytes:
    return struct.pack("HBBI", code, skip_if_true, skip_if_false, operand)
