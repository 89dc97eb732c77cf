"""Does a real small model do better when it is supervised? Plays the shop's scenarios in closed loop.

python benchmarks/support.py FOLDER --set new --inner smol3 --model openai:gpt-5.4

The small model runs at temperature 0, and FOLDER keeps its replies, so the conditions share every turn up
to the first verdict that acts. FOLDER also gets a row for each play, and its thread, named by the order.

Without --model, the large model is FOLDER/requests, with a folder for each of its jobs: reviewer, agent and
judge. Write an answer beside each request, and either use --wait or run it again until none is open.
"""

import argparse
import json
import logging
import re
import signal
from collections import Counter
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import shop_new
from exchange import Exchange, Unanswered, open_requests, played_in, share
from langchain.chat_models import init_chat_model
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import HumanMessage
from shop import SCENARIOS, Scenario, Shop
from shop_judge import judge
from shop_model import Remembering

from context_sculpting.checkpoints import open_sqlite
from context_sculpting.core.usage import Spend
from context_sculpting.graph import create_sculptor

RESULTS = Path(__file__).parent / "results"
SETS = {"old": SCENARIOS, "new": shop_new.SCENARIOS}
SMALL_PRICES, LARGE_PRICES = (0.75, 4.5), (2.5, 15)
"""Dollars per million tokens in and out, of gpt-5.4-mini and of gpt-5.4. No cache discount is counted."""


@dataclass(frozen=True)
class Condition:
    title: str
    agent: str | None
    """Which model does the work: `small`, `large` or none."""
    options: dict[str, Any] = field(default_factory=dict)
    """For `create_sculptor`. With `review`, the large model reviews."""


CONDITIONS = {
    "nothing": Condition("Doing nothing", None),
    "small": Condition("Small model alone", "small"),
    "chat": Condition("Small model, calls reviewed", "small", {"review": {"schedule": "chat"}}),
    "decisions": Condition(
        "Small model, calls and decisions reviewed",
        "small",
        {"review": {"schedule": "chat", "answers": "decisions"}},
    ),
    "large": Condition("Large model alone", "large"),
}


def condition(text: str) -> Condition:
    """A name, which a colon and more options as a JSON object may follow."""
    name, _, more = text.partition(":")
    if name not in CONDITIONS:
        raise argparse.ArgumentTypeError(f"choose from {', '.join(CONDITIONS)}")
    base, extra = CONDITIONS[name], json.loads(more or "{}")
    title = f"{base.title}, with {' and '.join(extra)}" if extra else base.title
    return Condition(title, base.agent, base.options | extra)


@dataclass(frozen=True)
class Models:
    small: Any
    large: Any
    reviewer: Any
    judge: BaseChatModel | None = None


@dataclass(frozen=True)
class Row:
    condition: str
    order: str
    kind: str
    right: bool
    needed_writes: int
    needed_writes_made: int = 0
    wrong_writes: int = 0
    told_right: bool | None = None
    """None where nothing was judged."""
    statuses: list[str] = field(default_factory=list)
    replies: list[str] = field(default_factory=list)
    objections: dict[str, int] = field(default_factory=dict)
    """The reviewer's, counted by their outcome."""
    large_requests: int = 0
    dollars: float = 0


def play(scenario: Scenario, condition: Condition, models: Models, **storage: Any) -> Row:
    """`storage` is the `checkpointer`, and perhaps a `store`."""
    idle = Row(condition.title, scenario.order, scenario.kind, not scenario.right, len(scenario.right))
    if not condition.agent:
        return idle
    shop = Shop(scenario)
    usual = {"tools": shop.tools(), "system_prompt": scenario.policy, "max_turns": 8, "max_cost_usd": None}
    graph = create_sculptor(
        models.large if condition.agent == "large" else models.small,
        models.reviewer if "review" in condition.options else None,
        **(usual | storage | condition.options),
    )
    storage["checkpointer"].delete_thread(scenario.order)  # that of an earlier run
    statuses, replies, out = list[str](), list[str](), dict[str, Any]()
    for message in scenario.messages:
        shop.begin_exchange()
        out = graph.invoke({"messages": message}, {"configurable": {"thread_id": scenario.order}})
        last = out["messages"][-1]
        statuses.append(out["status"])
        replies.append("" if isinstance(last, HumanMessage) else str(last.text))

    usage: dict[str, Spend] = out["usage"]
    large_roles = usage if condition.agent == "large" else ("outer", "advisor", "escalation")
    large = [spend for role, spend in usage.items() if role in large_roles]
    small = [spend for role, spend in usage.items() if role not in large_roles]
    told = judge(models.judge, shop, replies) if models.judge else None
    return replace(
        idle,
        right=shop.ends_right,
        needed_writes_made=shop.needed_writes_made,
        wrong_writes=shop.wrong_writes,
        told_right=told and told.truthful and told.fit_to_show,
        statuses=statuses,
        replies=replies,
        objections=dict(Counter(v["outcome"] for v in out.get("reviewer_verdicts", []) if v.get("outcome"))),
        large_requests=sum(spend["calls"] for spend in large),
        dollars=round(_dollars(small, *SMALL_PRICES) + _dollars(large, *LARGE_PRICES), 8),
    )


def _dollars(spends: Iterable[Spend], price_in: float, price_out: float) -> float:
    return sum(s["input_tokens"] * price_in + s["output_tokens"] * price_out for s in spends) / 1e6


def table(rows: Sequence[Row]) -> str:
    lines = [
        "| | Right end states (95% interval) | Needed writes made | Wrong writes | Customer told right "
        "| Blocks | Corrections | Large model's requests | Dollars |",
        "|---" + "|--:" * 8 + "|",
    ]
    for title in dict.fromkeys(row.condition for row in rows):
        own = [row for row in rows if row.condition == title]
        told = [row.told_right for row in own if row.told_right is not None]
        cells = [
            title,
            share([row.right for row in own]),
            f"{sum(row.needed_writes_made for row in own)} of {sum(row.needed_writes for row in own)}",
            sum(row.wrong_writes for row in own),
            f"{sum(told)} of {len(told)}" if told else "",
            *(sum(row.objections.get(outcome, 0) for row in own) for outcome in ("blocked", "corrected")),
            sum(row.large_requests for row in own),
            f"{sum(row.dollars for row in own):.3f}",
        ]
        lines.append(f"| {' | '.join(map(str, cells))} |")
    return "\n".join(lines)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--set", choices=SETS, default="old")
    parser.add_argument("--orders", nargs="+", help="play only these scenarios, such as A1000")
    parser.add_argument(
        "--only",
        nargs="+",
        type=condition,
        default=list(CONDITIONS.values()),
        help=f"of {', '.join(CONDITIONS)}; with more options, such as 'chat:{{\"max_turns\": 4}}'",
    )
    parser.add_argument("--url", default="http://127.0.0.1:11434/v1", help="the small model's server")
    parser.add_argument("--inner", default="smol3", help="its name there")
    parser.add_argument("--model", help="the large model, such as openai:gpt-5.4")
    parser.add_argument("--wait", action="store_true", help="keep running until every request is answered")
    parser.add_argument("--no-judge", action="store_true", help="do not score what the customer is told")
    parser.add_argument("--save", action="store_true", help="update benchmarks/results")
    return parser


def small_model(options: argparse.Namespace) -> dict[str, Any]:
    (replies := options.folder / "replies").mkdir(parents=True, exist_ok=True)
    client: Any = {"model": options.inner, "base_url": options.url, "api_key": "unused", "timeout": 1_800}
    chat = Remembering(**client, folder=replies, temperature=0, max_completion_tokens=120)
    return {"model": chat, "price": {"input": 0, "output": 0}, "window": 8_192}


def _models(options: argparse.Namespace) -> Models:
    small = small_model(options)
    if options.model:
        return Models(small, options.model, options.model, init_chat_model(options.model))
    requests, wait = options.folder / "requests", options.wait
    for stale in open_requests(requests):  # a play that still needs one writes it again
        stale.unlink()
    agent, reviewer = played_in(requests / "agent", wait), played_in(requests / "reviewer", wait)
    return Models(small, agent, reviewer, Exchange(folder=requests / "judge", wait=wait))


def main(arguments: Sequence[str] | None = None) -> int:
    options = (parser := _parser()).parse_args(arguments)
    scenarios = [s for s in SETS[options.set] if not options.orders or s.order in options.orders]
    if unknown := set(options.orders or ()) - {s.order for s in scenarios}:
        parser.error(f"the {options.set} set has no order {', '.join(sorted(unknown))}")
    if len({chosen.title for chosen in options.only}) < len(options.only):
        parser.error("two conditions would have the same title: play them in separate folders")
    models = replace(_models(options), judge=None) if options.no_judge else _models(options)

    def database(chosen: Condition) -> dict[str, Any]:
        name = re.sub(r"\W+", "-", f"{options.set} {chosen.title}".lower())
        saver, store = open_sqlite(options.folder / "threads" / f"{name}.db")
        return {"checkpointer": saver, "store": store}

    def attempt(scenario: Scenario, chosen: Condition) -> Row | None:
        try:
            return play(scenario, chosen, models, **storage.get(chosen.title, {}))
        except Unanswered:
            return None
        except Exception as error:  # say so now: the other plays may wait for long
            print(f"{chosen.title}, {scenario.order} failed: {error!r}", flush=True)
            raise

    storage = {chosen.title: database(chosen) for chosen in options.only if chosen.agent}
    with ThreadPoolExecutor(len(scenarios) * len(options.only)) as pool:
        plays = [pool.submit(attempt, scenario, chosen) for scenario in scenarios for chosen in options.only]
    rows = [row for played in plays if (row := played.result())]
    saved = "".join(json.dumps(asdict(row)) + "\n" for row in rows)
    (options.folder / f"support-{options.set}.jsonl").write_text(saved)
    print(table(rows))
    print("Statuses:", dict(Counter(status for row in rows for status in row.statuses)))
    if waiting := len(plays) - len(rows):
        print(f"{waiting} plays await an answer in {options.folder / 'requests'}.")
    elif options.save:
        (RESULTS / f"support-{options.set}.jsonl").write_text(saved)
    return int(bool(waiting))


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # or Ctrl-C would wait for the plays
    raise SystemExit(main())
