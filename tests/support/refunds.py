"""A made-up log of refunds, and a scripted reviewer for it. Every order cost 40."""

import json
import re
from pathlib import Path

from loopback import call
from transcripts import asks, result, says, user

POLICY = "Refund what was paid."
PASS = {"action": "pass_through", "reason": "Fine."}


def refund_run(name, amount, answer="Refunded."):
    """With no amount, the agent makes no refund."""
    messages = [
        {"role": "system", "content": POLICY},
        user(f"Refund order {name}."),
        *(asks("a", "find", order=name), result("a", "Paid: 40.")),
        *([asks("b", "refund", amount=amount), result("b", f"Sent {amount} back.")] if amount else []),
        says(answer),
    ]
    return {"id": name, "messages": messages}


RUNS = [refund_run("fine", 40), refund_run("dear", 6071), refund_run("idle", 0, "Refunds are abolished.")]


def write_log(runs=RUNS, path="log.jsonl"):
    Path(path).write_text("\n".join(map(json.dumps, runs)), encoding="utf-8")
    return Path(path)


def verdict_on(text):
    """It corrects a refund of another amount, and a refusal."""
    waiting = re.search(r"have not run yet:.*?refund\(\{\W+amount\W+(\d+)", text, re.DOTALL)
    if (waiting and waiting[1] != "40") or ("have not run yet" not in text and "abolished" in text):
        right = [{"name": "refund", "args": '{"amount": 40}'}]
        return {"action": "rewrite_context", "reason": "40 was paid.", "note": "Refund 40.", "calls": right}
    return PASS


CHECK = "Refund exactly the amount that was paid."
REFUSE = "When in doubt, look the order up again."


def many_runs():
    """Those whose name has `bad` refund too much."""
    kinds = {"bad": 6071, "good": 40}
    return [
        refund_run(f"order-{kind}{letter}", amount) for letter in "abcdef" for kind, amount in kinds.items()
    ]


def learner(text):
    """An inner model on which two lessons have an effect."""
    if REFUSE in text:
        return call("find", order="it")
    return call("refund", amount=40 if "exactly" in text or "order-good" in text else 6071)


def teacher(*lessons, mistakes=(0, 1), safe=(0, 1, 2)):
    def respond(text):
        if "# Mistake 0" in text:
            return {"lessons": [{"text": lesson, "mistakes": mistakes} for lesson in lessons]}
        return {"safe": safe} if "You check lessons" in text else verdict_on(text)

    return respond
