"""A log that is damaged or incomplete is refused with a fix, and never crashes the reader."""

import json
import random

import logs
import pytest
from harness_logs import COMPACTED, KINDS, LEFT_OUT, TOOL_SPAN
from logs import CHAT

from context_sculpting.graph import SettingsError


@pytest.mark.parametrize(
    ("values", "fix"),
    [([TOOL_SPAN], "capture of message content"), ([{"run_type": "chain"}], "runs of type llm")],
)
def test_a_trace_with_no_messages_says_how_to_get_them(read, values, fix):
    with pytest.raises(SettingsError, match=fix):
        read(values)


def places_in(value):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        yield from places_in(item) if isinstance(item, dict | list) else ()


def test_a_damaged_log_is_read_or_refused_and_never_crashes(read):
    dice, refused = random.Random(1), 0
    for values in [*KINDS.values(), *LEFT_OUT.values(), *COMPACTED.values()] * 10:
        values = json.loads(json.dumps(values))
        holder, key = dice.choice(list(places_in(values)))
        holder[key] = dice.choice([None, 7, "text", [], {}, [7], {"a": 1}])
        if dice.random() < 0.3:
            del holder[key]
        try:
            read(values)
        except SettingsError:
            refused += 1
    assert refused > 10


def test_a_span_that_lost_attributes_is_refused(read):
    span = logs.numbered_spans(CHAT)[-1]
    span["attributes"] = {k: v for k, v in span["attributes"].items() if ".prompt.0." not in k}
    with pytest.raises(SettingsError, match="OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT"):
        read([span])
