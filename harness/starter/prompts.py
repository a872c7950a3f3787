"""Draws requests from descriptions: some that a skill should take, and near misses that it should leave."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from ...agent.skills.skill import Skill

_SENTENCE = re.compile(r"(?<!e\.g\.)(?<!i\.e\.)(?<=[.!?])[\"'”]?\s+(?=[A-Z])")
_QUOTED = re.compile(r"(?<!\w)[\"“]([^\"“”]{3,100})[\"”]|(?<!\w)'((?:[^']|'(?=\w)){3,100})'(?!\w)")
_WISH = re.compile(r"(?i)\b(?:wants?|needs?|asks?|asked|use this skill|use) to:? (.+)")
_ACTIVITY = re.compile(r"(?i)\b(?:when|whenever|use for|this includes) ((?!\w*thing\b)\w+ing,? .+)")
_TOPICS = re.compile(r"(?i)^use (?:it |this skill )?for (.+)")
_QUOTES_USERS = re.compile(r"(?i)\b(?:says?|mentions?|asks?|triggers? on|triggers?:|triggers include|phrases)")
_VAGUE = re.compile(r"(?i)\b(?:anything|something|one|them|it|this skill|the user)\b")
_RULED_OUT = re.compile(
    r"(?i)\b(?:not|never|don't)(?: (?:use|trigger|intended|meant))?(?: (?:it|this(?: skill)?))? for ([^;:—]+)"
    r"|^for ([^,]+), (?:see|use) "
)
_NEGATIVE = re.compile(r"(?i)^(?:do not|don't|never|not|skip)\b|^for [^,]+, (?:see|use) ")
_NEXT_CLAUSE = re.compile(r";| [—–-] |,? (?:or )?(?:when|whenever|before|and wants|including|especially)\b")
_OPEN_END = re.compile(r"(?i)\b(?:for|to|of|with|about|a|an|the|my)$")
_FILLER = re.compile(
    "about|and|any|anyth|are|can|creat|create|edit|exist|file|for|from|help|how|into|make|need|new|not|other|our|that"
    "|the|them|thi|use|user|want|what|when|with|work|you"
)
_MOST_WORDS = 20


class NearMiss(NamedTuple):
    prompt: str
    belongs_to: str
    """The neighbour whose description it came from. Empty if the skill's own description rules it out."""


def requests_for(skill: Skill) -> list[str]:
    """Lists what a user might type, going by the skill's description: its tasks, then the phrases that it quotes."""
    quoting = (sentence for sentence in _claims(skill) if _QUOTES_USERS.search(sentence))
    phrases = ((found[1] or found[2]).strip(" ,.") for sentence in quoting for found in _QUOTED.finditer(sentence))
    said = [text for text in phrases if len(text.split()) > 2 and text[0].isalpha() and not _OPEN_END.search(text)]
    return list(dict.fromkeys([*_tasks(skill), *(text[0].upper() + text[1:] for text in said)]))


def _tasks(skill: Skill) -> Iterator[str]:
    for sentence in _claims(skill):
        if found := _WISH.search(sentence):
            form, parts = "Help me {}.", [_clause(found[1])]
        elif found := _ACTIVITY.search(sentence):
            # In "doing this, doing that, or doing the other", each is a request of its own.
            form, parts = "I am {}. Can you help?", re.split(r", (?:or |and )?(?=\w+ing )", _clause(found[1]))
            parts = parts if all(re.match(r"\w+ ", part) for part in parts) else [_clause(found[1])]
        elif found := _TOPICS.search(sentence):
            form, parts = "I need help with {}.", re.split(r", (?:or |and )?", _clause(found[1]))
        else:
            continue
        for part in parts:
            short = part.partition(",")[0] if len(part.split()) > _MOST_WORDS else part
            if 1 < len(short.split()) <= _MOST_WORDS and not _VAGUE.search(short):
                yield form.format(short)


def near_misses(skill: Skill, neighbours: list[Skill]) -> Iterator[NearMiss]:
    """Yields what the description rules out, and then the request of each neighbour that comes closest."""
    for sentence in _sentences(skill):
        if (found := _RULED_OUT.search(sentence)) and (topic := _clause(found[1] or found[2])):
            yield NearMiss(f"I need help with {topic}.", "")
    own = _key_words(" ".join([skill.name, *_claims(skill)]))
    in_use = Counter(word for other in neighbours for word in _key_words(other.description))

    def closeness(request: str) -> float:
        words = _key_words(request)
        # With more of its words in the skill's own description, loading the skill could well be right.
        is_foreign = len(words - own) >= max(3, 2 * len(words & own)) and words.isdisjoint(_key_words(skill.name))
        return sum(1 / max(1, in_use[word]) for word in words & own) / len(words) if is_foreign else 0

    closest = [
        max(((closeness(request), request, other.name) for request in _tasks(other)), default=(0, "", ""))
        for other in neighbours
        if other.model_invocable
    ]
    yield from (NearMiss(request, name) for score, request, name in sorted(closest, reverse=True) if score)


def _sentences(skill: Skill) -> list[str]:
    return _SENTENCE.split(" ".join(f"{skill.description} {skill.when_to_use}".split())[:3000])


def _claims(skill: Skill) -> list[str]:
    """The sentences that say what the skill is for."""
    return [sentence for sentence in _sentences(skill) if not _NEGATIVE.search(sentence)]


def _clause(text: str) -> str:
    """Cuts a sentence's end down to its first clause, without asides."""
    return _NEXT_CLAUSE.split(re.sub(r" ?\([^()]*\)", "", text))[0].strip(" ,.")


def _key_words(text: str) -> set[str]:
    words = (re.sub(r"(?<=\w{3})(?:ing|s)$", "", word) for word in re.findall(r"[^\W_]{3,}", text.lower()))
    return {word for word in words if not _FILLER.fullmatch(word)}
