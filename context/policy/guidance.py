"""What steers the work: instructions, a plan, the agent's own list, and a person's words."""

import re
from collections.abc import Container, Iterator, Sequence
from itertools import islice

from langchain_core.messages import BaseMessage

from ...core.internals import answered_by_person
from ...core.messages import calls_of, from_user, tag_of, text_of
from ..editing.groups import Group
from ..reducers.outline import is_prose
from .exchanges import Exchange

_INSTRUCTION_FILE = re.compile(
    r"(^|/)(agents?|claude|gemini|skill|contributing|conventions|todo|plan|[\w.-]*instructions)"
    r"(\.local)?\.(md|txt|rst)$|(^|/)\.\w+rules$|(^|/)(skills|rules)/.*\.mdc?$",
    re.IGNORECASE,
)
_DOCUMENT = (".md", ".txt", ".rst")
_INSTRUCTION_TOOL = re.compile(
    r"(?!.*(list|search|run_))\S*(skill(?!s)|instruction|guideline|playbook|runbook)", re.IGNORECASE
)
_LIST_TOOL = re.compile(r"(?i:todo|checklist|task_?list)|(?:^|_)plan(?:_|$)|Plan(?![a-z])")
_ADDS = re.compile(r"add|append|insert|create|mark|complete|remove|delete", re.IGNORECASE)
_PERSON_TOOL = re.compile(r"human|clarif|^ask$|(ask|request)_?(the_?)?(user|customer|follow|question)", re.I)
_PERSON_RESULT = re.compile(r"(The )?(user|human) (has|said|says|answered|replied|rejected|doesn't)\b", re.I)
_PLAN_STEP = re.compile(r"^[ #*]*(?:\w+ )?\d{1,2}[.):、]|^ *[-*] \[[ x]\]|^第\w+步", re.MULTILINE)
_PLAN_TITLE = re.compile(r"\bplan(?:s|o|e[sn])?\b|\bплан|计划|方案|計画|계획", re.IGNORECASE)
_PLAN_STEPS = 3
_PLANS = 3
_PLAN_CHARS = 8_000
_OPENING_CHARS = 200


def is_instruction(exchange: Exchange, question: str) -> bool:
    """Whether it gives rules: a usual file or tool for those, or a document that the user named."""
    if exchange.file is None:
        name, takes_arguments = exchange.call["name"], bool(exchange.call["args"])
        states_rules = not takes_arguments and "polic" in name.lower() and is_prose(exchange.text)
        return states_rules or bool(_INSTRUCTION_TOOL.match(name))
    path = exchange.file.path
    named = path.endswith(_DOCUMENT) and path.rpartition("/")[2] in question
    return named or bool(_INSTRUCTION_FILE.search(path))


def is_from_person(exchange: Exchange) -> bool:
    result = exchange.result
    return bool(
        tag_of(result).get("from_person")
        or answered_by_person(result)
        or _PERSON_TOOL.search(exchange.call["name"])
        or _PERSON_RESULT.match(text_of(result))
    )


def keeps_list(exchange: Exchange) -> bool:
    """Whether the call is about a plan, or a list of things to do."""
    call = exchange.call
    items = (item for value in call["args"].values() if isinstance(value, list) for item in value[:1])
    by_shape = any(isinstance(item, dict) and ("status" in item or "done" in item) for item in items)
    return by_shape or bool(_LIST_TOOL.search(call["name"]))


def rewrites_list(exchange: Exchange) -> bool:
    """Whether it gives the whole list anew, so that the calls before it say nothing more."""
    name, values = exchange.call["name"], exchange.call["args"].values()
    whole = any(isinstance(value, list) or (isinstance(value, str) and "\n" in value) for value in values)
    return whole and bool(_LIST_TOOL.search(name)) and not _ADDS.search(name)


def guidance(
    found: Sequence[Group],
    exchanges: Sequence[Exchange],
    superseded: Container[Exchange],
    kept_tools: Container[str],
    question: str,
) -> Iterator[int]:
    """The groups that steer the work, the most important first."""
    yield from (e.index for e in reversed(exchanges) if e.call["name"] in kept_tools or is_from_person(e))
    yield from _plans(found)
    current = [exchange for exchange in exchanges if exchange not in superseded and not exchange.failed]
    yield from {e.call["name"]: e.index for e in current if keeps_list(e)}.values()
    yield from (e.index for e in reversed(current) if is_instruction(e, question))


def _plans(found: Sequence[Group]) -> list[int]:
    """The reply that the user answered last, and the latest few before it that are plans."""
    replies = (i for i, (m, *_) in enumerate(found[:-1]) if m.type == "ai" and "note" not in tag_of(m))
    answered = [i for i in replies if from_user(found[i + 1][0]) and not calls_of(found[i][0])][::-1]
    plans = (index for index in answered[1:] if _is_plan(found[index][0], found[max(0, index - 1)][0]))
    return [*answered[:1], *islice(plans, _PLANS)]


def _is_plan(reply: BaseMessage, before: BaseMessage) -> bool:
    """Whether a reply lists steps, or it or the request for it begins by speaking of a plan."""
    text = text_of(reply)
    request = text_of(before) if from_user(before) else ""
    opening = f"{text[:_OPENING_CHARS]}\n{request[:_OPENING_CHARS]}"
    return len(text) < _PLAN_CHARS and (
        len(_PLAN_STEP.findall(text)) >= _PLAN_STEPS or bool(_PLAN_TITLE.search(opening))
    )
