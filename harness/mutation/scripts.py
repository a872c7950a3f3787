"""Finds the small breaks that can be made in a Python, shell or JavaScript file, each within one line.

A language is a tree-sitter query. The name of a capture says what is done with the node: see `_edits_of`.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING

from .edits import Edit, moved

if TYPE_CHECKING:
    from tree_sitter import Node, Parser, Query


def _opposites(pairs: str) -> dict[bytes, bytes]:
    """Reads pairs such as `== !=`, with commas between them and `_` for a space. The first pair for a word counts."""
    found: dict[bytes, bytes] = {}
    for pair in pairs.split(","):
        one, other = (word.replace("_", " ").encode() for word in pair.split())
        found = {one: other, other: one} | found
    return found


_FLIPS = {
    "flipped comparison": _opposites(
        "== !=, = !=, === !==, < >=, > <=, in not_in, is is_not, -eq -ne, -lt -ge, -gt -le, -z -n"
    ),
    "flipped logic": _opposites("and or, && ||, True False, true false"),
    "changed arithmetic": _opposites("+ -, * /, // *, += -=, *= /=, ++ --"),
}
_NUMBER_IN_OPTION = re.compile(rb"(?<![\d.])\d+(?![\w.])")
_QUOTE_OR_REGEX = re.compile(rb"[\"'`]|^/")
_DECORATION = r'"^[fr]?[\"\'`]([-=*#_~ ]|\\\\n|[─━═])*[\"\'`]$"'
"""A string that only draws a rule or leaves space, as a query writes its pattern."""
_HELP = '"^_?(print_?|show_?)?([Uu]sage|[Hh]elp)$"'

_PYTHON = f"""
(comparison_operator operators: _ @operator)
(boolean_operator operator: _ @operator)
(binary_operator operator: _ @operator)
(augmented_assignment operator: _ @operator)
[(true) (false)] @operator
[(integer) (float)] @number
(if_statement condition: (_) @condition)
(elif_clause condition: (_) @condition)
(if_clause (_) @condition)
(conditional_expression . (_) . (_) @condition)
; Dropping an import, or what first gives a name its value, would only crash, which any suite catches.
(expression_statement [(call) (await) (yield) (augmented_assignment) (assignment left: [(attribute) (subscript)])])
  @statement
[(return_statement) (raise_statement) (break_statement) (continue_statement) (delete_statement)] @statement
(expression_statement (assignment left: (identifier) right: (_))) @assignment
[(list (_) @item) (tuple (_) @item) (set (_) @item) (dictionary (pair) @item)]

(type) @ignored
((assignment left: (identifier) @_name) @ignored (#any-of? @_name "__all__" "__slots__"))
((comparison_operator . (identifier) @_name) @ignored (#eq? @_name "__name__"))
((keyword_argument name: (_) @_name) @ignored (#any-of? @_name "help" "epilog" "usage" "metavar" "flush"))
((function_definition name: (_) @_name) @ignored (#match? @_name {_HELP}))
((call function: (_) @_name) @ignored
  (#match? @_name "(^usage|print_help|print_usage|(?i:log(ger|ging)?)[.](debug|info))$"))
((call function: (_) @_name arguments: (argument_list . (string) @_text)) @ignored
  (#match? @_text "(?i)^\\\\w?\\\\W*(usage|examples?):"))
((call function: (_) @_name arguments: (_) @_text) @ignored
  (#eq? @_name "print") (#match? @_text "^[(](__doc__.*)?[)]$"))
((binary_operator left: (string) @_text operator: "*") @ignored (#match? @_text {_DECORATION}))
((call function: (_) @_name arguments: (argument_list . [(string) @_text (binary_operator left: (string) @_text
  operator: "*")] .)) @ignored (#match? @_name "^print$|[.]append$") (#match? @_text {_DECORATION}))
"""

_SHELL = f"""
(binary_expression operator: _ @operator)
(unary_expression operator: (test_operator) @operator)
(list ["&&" "||"] @operator)
(variable_assignment value: (word) @operator (#any-of? @operator "true" "false"))
(number) @number
(expansion operator: _ (word) @number)
(simple_expansion (variable_name) @number)
(expansion (variable_name) @number)
(command argument: (word) @option (#match? @option "^-"))
(if_statement . (_) @condition)
(elif_clause . (_) @condition)
(pipeline (_) @stage)
(program (_) @command)
(compound_statement "{{" (_) @command)
(subshell (_) @command)
(do_group (_) @command)
(if_statement "then" (_) @command)
(elif_clause "then" (_) @command)
(else_clause (_) @command)
(case_item ")" (_) @command)

(file_redirect destination: (number) @ignored)
(heredoc_body) @ignored
((function_definition name: (_) @_name) @ignored (#match? @_name {_HELP}))
((case_item . (_) @_name) @ignored (#any-of? @_name "-h" "--help"))
((command) @ignored
  (#match? @ignored "(?i)^(usage$|echo$|(echo|printf) \\\\W*(usage|examples?):|echo [-=*#_~ \\"\']*$)"))
"""

_JAVASCRIPT = f"""
(binary_expression operator: _ @operator (#not-eq? @operator "in"))
(augmented_assignment_expression operator: _ @operator)
(update_expression operator: _ @operator)
[(true) (false)] @operator
(number) @number
(if_statement condition: (parenthesized_expression . (_) @condition .))
(ternary_expression condition: (_) @condition)
(expression_statement [(call_expression) (await_expression) (assignment_expression) (augmented_assignment_expression)
  (update_expression)]) @statement
[(return_statement) (throw_statement) (break_statement) (continue_statement)] @statement
[(array (_) @item) (object (pair) @item)]

((binary_expression left: (_) @_name) @ignored (#eq? @_name "require.main"))
((function_declaration name: (_) @_name) @ignored (#match? @_name {_HELP}))
((call_expression function: (_) @_name) @ignored (#match? @_name {_HELP}))
((call_expression function: (_) @_name) @ignored (#match? @_name "^(console[.]debug|log(ger)?[.](debug|info))$"))
((call_expression function: (member_expression object: (string) @_text)) @ignored (#match? @_text {_DECORATION}))
((call_expression) @ignored
  (#match? @ignored "(?i)^console[.]\\\\w+[(](\\\\W*(usage|examples?):|\\\\W*([.]repeat[(]\\\\d+[)])?[)]$)"))
"""


@dataclass(frozen=True)
class Language:
    grammar: str
    """The module that holds it."""
    patterns: str
    nothing: bytes
    """A statement that does nothing."""
    negation: bytes

    @cached_property
    def _tools(self) -> tuple["Parser", "Query"]:
        import tree_sitter

        language = tree_sitter.Language(import_module(self.grammar).language())
        return tree_sitter.Parser(language), tree_sitter.Query(language, self.patterns)

    def parses(self, content: bytes) -> bool:
        return not self._tools[0].parse(content).root_node.has_error

    def edits(self, content: bytes) -> list[Edit]:
        """Lists the breaks in the order of the file."""
        from tree_sitter import QueryCursor

        parser, query = self._tools
        # The query's patterns read the text as UTF-8. A byte that is not is kept in its place, as a question mark.
        readable = content.decode(errors="surrogateescape").encode(errors="replace")
        captures = QueryCursor(query).captures(parser.parse(readable).root_node)
        ignored = bytearray(len(content))
        for node in captures.pop("ignored", []):
            ignored[node.start_byte : node.end_byte] = b"\1" * (node.end_byte - node.start_byte)
        captures["statement"] = [*captures.get("statement", []), *_reassignments(captures.pop("assignment", []))]
        found = {
            edit
            for capture, nodes in captures.items()
            for node in nodes
            if not ignored[node.start_byte] and b"\n" not in (text := content[node.start_byte : node.end_byte])
            for edit in self._edits_of(capture, node, text)
        }
        return sorted(found, key=lambda edit: (edit.start, edit))

    def _edits_of(self, capture: str, node: "Node", text: bytes) -> Iterator[Edit]:
        start, end = node.start_byte, node.end_byte
        match capture:
            case "operator":
                for operator, flips in _FLIPS.items():
                    if text in flips and not _joins_text(node):
                        yield Edit(operator, start, end, flips[text])
            case "number":
                if number := moved(text):
                    yield Edit("moved constant", start, end, number)
            case "option":
                for digits in _NUMBER_IN_OPTION.finditer(text):
                    if number := moved(digits[0]):
                        yield Edit("moved constant", start + digits.start(), start + digits.end(), number)
            case "condition" if not _is_flipped_within(node):
                yield Edit("negated condition", start, end, self.negation % text)
            case "item" if _is_in_a_table(node):
                following = node.next_sibling
                if following and following.type == ",":
                    end = following.end_byte
                    other = following.next_named_sibling
                    # Without a comma, the one item that is left in brackets would no longer be a tuple.
                    if node.parent and node.parent.type == "tuple" and node.parent.child_count == 5 and other:
                        if other.end_point.row == node.start_point.row:
                            yield Edit("dropped item", start, other.end_byte, (other.text or b"") + b",")
                        return
                yield Edit("dropped item", start, end, b"")
            case "stage" if text != b"cat":
                yield Edit("dropped statement", start, end, b"cat")
            case "statement":
                yield Edit("dropped statement", start, end, self.nothing)
            case "command" if node.type in _SIMPLE_COMMANDS and text not in (b":", b"true"):
                yield Edit("dropped statement", start, end, self.nothing)


_SIMPLE_COMMANDS = {"command", "list", "pipeline", "redirected_statement", "variable_assignment", "unset_command"}

PYTHON = Language("tree_sitter_python", _PYTHON, b"pass", b"not (%s)")
SHELL = Language("tree_sitter_bash", _SHELL, b":", b"! { %s; }")
JAVASCRIPT = Language("tree_sitter_javascript", _JAVASCRIPT, b";", b"!(%s)")

_BY_SUFFIX = {"py": PYTHON, "sh": SHELL, "bash": SHELL, "js": JAVASCRIPT, "mjs": JAVASCRIPT, "cjs": JAVASCRIPT}
_BY_INTERPRETER = {rb"python[\d.]*|uv": PYTHON, rb"(?:ba|da)?sh": SHELL, rb"node": JAVASCRIPT}


def language_of(path: str, content: bytes) -> Language | None:
    """Tells a file's language by its suffix, or else by its `#!` line."""
    if language := _BY_SUFFIX.get(path.rpartition(".")[2]):
        return language
    found = (each for name, each in _BY_INTERPRETER.items() if re.match(rb"#!.*[/ ](?:%s)\s" % name, content[:200]))
    return next(found, None)


def _reassignments(statements: list["Node"]) -> Iterator["Node"]:
    """Yields the assignments to a name that the same function has already assigned, in a block around them."""
    assigned: set[tuple[int, bytes | None]] = set()
    for statement in sorted(statements, key=lambda node: node.start_byte):
        name, blocks, block = statement.children[0].children[0].text, [], statement.parent
        while block and block.type != "function_definition":
            blocks.append((block.id, name))
            block = block.parent
        if not assigned.isdisjoint(blocks):
            yield statement
        assigned.add(blocks[0])


def _is_in_a_table(item: "Node") -> bool:
    """Whether an item is one of several that hold text. A field of a row is not, as dropping it would only crash."""
    table, around = item.parent, item.parent and item.parent.parent
    if not (table and around) or item.type == "comment":
        return False
    is_row = table.type == "tuple" and around.type in ("list", "tuple", "set", "pair", "return_statement")
    is_row |= table.type in ("tuple", "array", "list") and around.type in ("list", "array")
    is_row |= table.type == "tuple" and around.type in ("binary_operator", "argument_list") and not _all_text(table)
    items = [each for each in table.named_children if each.type != "comment"]
    return len(items) > 1 and not is_row and (item.type == "pair" or bool(_QUOTE_OR_REGEX.search(item.text or b"")))


def _all_text(table: "Node") -> bool:
    return all(item.type in ("string", "comment") for item in table.named_children)


def _joins_text(operator: "Node") -> bool:
    """Whether an arithmetic sign stands beside text or a list, where changing it could only crash."""
    sides = (operator.prev_sibling, operator.next_sibling) if operator.text in _FLIPS["changed arithmetic"] else ()
    return any(side and side.type in ("string", "template_string", "list") for side in sides)


def _is_flipped_within(condition: "Node") -> bool:
    """Whether a condition is one comparison, which is flipped anyway."""
    if condition.type == "test_command" and condition.named_children:
        condition = condition.named_children[0]
    return any(part.text in _FLIPS["flipped comparison"] for part in condition.children)
