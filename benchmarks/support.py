"""Does a real small model do better when it is supervised? Plays shop.py's scenarios in closed loop.

python benchmarks/support.py FOLDER --url http://127.0.0.1:11434/v1 --inner smol3 --model openai:gpt-5.4

The small model runs at temperature 0, and FOLDER keeps its replies, so the conditions share every turn up
to the first verdict that acts. Without --model, the reviewer is FOLDER/requests: write an answer beside each
request and run it again, until none is open.
"""

import argparse
import ast
import hashlib
import json
import logging
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from exchange import Unanswered, played_in, share
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from shop import POLICY, SCENARIOS, Scenario, Shop

from context_sculpting.graph import create_sculptor
from context_sculpting.review import Review

RESULTS = Path(__file__).parent / "results" / "support.jsonl"
CONDITIONS = {
    "Alone": None,
    "Reviewed after its calls": Review(before=False, answers="after_effects"),
    "Reviewed before them": Review(schedule="chat"),
    "Before, and escalated": Review(schedule="chat", escalate=3),
}
_WRITTEN_CALL = re.compile(r"""\{["']name["']: ?["']\w+["'], ?["']arguments["']: ?\{[^{}]*\}\}""")


class Remembering(ChatOpenAI):
    folder: Path

    def _generate(self, messages: list[BaseMessage], *args: Any, **options: Any) -> ChatResult:
        said = [
            (m.type, m.text, [(c["name"], c["args"]) for c in getattr(m, "tool_calls", [])]) for m in messages
        ]
        key = hashlib.sha256(json.dumps([self.model_name, said, options.get("tools")]).encode()).hexdigest()
        if not (path := self.folder / f"{key[:16]}.json").exists():
            path.write_text(
                super()._generate(messages, *args, **options).generations[0].message.model_dump_json()
            )
        reply = with_written_calls(AIMessage.model_validate_json(path.read_text()), key[:8])
        return ChatResult(generations=[ChatGeneration(message=reply)])


def with_written_calls(reply: AIMessage, key: str) -> AIMessage:
    """This model often leaves out the tags that Ollama needs. The study is of what it decides to do."""
    calls = []
    for number, written in enumerate(_WRITTEN_CALL.findall(reply.text)):
        with suppress(ValueError, SyntaxError):
            call = ast.literal_eval(written)
            calls.append({"name": call["name"], "args": call["arguments"], "id": f"call_{key}_{number}"})
    if reply.tool_calls or not calls:
        return reply
    return AIMessage("", tool_calls=calls, usage_metadata=reply.usage_metadata)


@dataclass(frozen=True)
class Row:
    condition: str
    order: str
    kind: str
    status: str
    right: bool
    wrong_writes: int
    turns: int
    inner_tokens: int
    outer_requests: int
    outer_tokens: int


def play(scenario: Scenario, condition: str, inner: Any, outer: Any) -> Row:
    shop, review = Shop(scenario), CONDITIONS[condition]
    graph = create_sculptor(
        {"model": inner, "price": {"input": 0, "output": 0}, "window": 8_192},
        review and outer,
        review=review or "adaptive",
        tools=shop.tools(),
        system_prompt=POLICY,
        max_turns=8,
        max_cost_usd=None,
        checkpointer=InMemorySaver(),
    )
    config: Any = {"configurable": {"thread_id": "1"}}
    out = graph.invoke({"messages": scenario.message}, config)

    def used(*roles: str) -> tuple[int, int]:
        spends = [spend for role, spend in out["usage"].items() if role in roles]
        return sum(s["calls"] for s in spends), sum(s["input_tokens"] + s["output_tokens"] for s in spends)

    outcome = out["status"], shop.ends_right, shop.wrong_writes
    return Row(
        condition, scenario.order, scenario.kind, *outcome, *used("inner"), *used("outer", "escalation")
    )


def table(rows: Sequence[Row]) -> str:
    lines = [
        "| The small model | Right end states (95% interval) | Should act | Should refuse | Large result "
        "| Wrong writes | Its turns | Its tokens | Large model's requests | Large model's tokens |",
        "|---" + "|--:" * 9 + "|",
    ]
    for condition in CONDITIONS:
        if own := [row for row in rows if row.condition == condition]:
            kinds = [[row.right for row in own if row.kind == kind] for kind in ("act", "refuse", "large")]
            counted = ("wrong_writes", "turns", "inner_tokens", "outer_requests", "outer_tokens")
            cells = [condition, share([row.right for row in own]), *(f"{sum(k)} of {len(k)}" for k in kinds)]
            cells += [f"{sum(getattr(row, name) for row in own):,}" for name in counted]
            lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--url", default="http://127.0.0.1:11434/v1", help="the small model's server")
    parser.add_argument("--inner", default="smol3", help="its name there")
    parser.add_argument("--model", help="the reviewer, such as openai:gpt-5.4")
    parser.add_argument("--save", action="store_true", help="update benchmarks/results")
    options = parser.parse_args(arguments)
    (replies := options.folder / "replies").mkdir(parents=True, exist_ok=True)
    client: Any = {"model": options.inner, "base_url": options.url, "api_key": "unused", "timeout": 1_800}
    inner = Remembering(**client, folder=replies, temperature=0, max_completion_tokens=120)
    outer = options.model or played_in(options.folder / "requests")
    rows, waiting = list[Row](), 0
    for scenario in SCENARIOS:
        for condition in CONDITIONS:
            try:
                rows.append(play(scenario, condition, inner, outer))
            except Unanswered:
                waiting += 1
    print(table(rows))
    if waiting:
        print(f"{waiting} plays await an answer in {options.folder / 'requests'}.")
    elif options.save:
        RESULTS.write_text("".join(json.dumps(asdict(row)) + "\n" for row in rows))
    return int(bool(waiting))


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    raise SystemExit(main())
