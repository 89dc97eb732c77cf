"""Made-up transcripts in OpenAI's chat format."""

import json

from scripted import filler


def user(text):
    return {"role": "user", "content": text}


def says(text):
    return {"role": "assistant", "content": text}


def asks(call_id, name="bash", /, **args):
    call = {"id": call_id, "type": "function", "function": {"name": name, "arguments": json.dumps(args)}}
    return {"role": "assistant", "content": None, "tool_calls": [call]}


def result(call_id, text):
    return {"role": "tool", "tool_call_id": call_id, "content": text}


def reading(turns, tokens=500):
    """A run that reads a file a turn, and then answers."""
    messages = [{"role": "system", "content": "You mend code."}, user("Mend the parser.")]
    for n in range(turns):
        messages += [asks(f"c{n}", command=f"cat part{n}"), result(f"c{n}", filler(f"part{n}", tokens))]
    return [*messages, says("It is repaired.")]
