"""Follows docs/audit.md from its first block to its last, with scripted models."""

import re
import shlex
import sys
from pathlib import Path
from types import SimpleNamespace

from commands import sculpt
from openai_server import OpenAIServer
from refunds import CHECK, learner, many_runs, teacher, write_log

from context_sculpting.graph import load_sculptor

PAGE = Path(__file__).parents[2] / "docs" / "audit.md"


def test_from_logs_to_an_audit_to_observing_to_lessons(monkeypatch, capsys):
    paid = []

    def find(order: str) -> str:
        """Look an order up."""
        return "Paid: 40."

    def refund(amount: int) -> str:
        """Pay back."""
        paid.append(amount)
        return "Sent."

    def respond(request):
        if "mini" not in request.model:
            return teacher(CHECK)(request.text)
        return "Refunded." if "Sent." in request.text else learner(request.text)

    write_log(many_runs())
    Path("incidents.csv").write_text("run,turn\norder-bada,2\n")
    monkeypatch.setitem(sys.modules, "shop", SimpleNamespace(find=find, refund=refund))
    text = PAGE.read_text(encoding="utf-8")
    with OpenAIServer(respond) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", "unused")
        for language, code in re.findall(r"^```(\w+)\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
            if language == "yaml":
                Path("sculpt.yaml").write_text(code)
            elif language == "python":
                exec(code, {})
            else:
                assert not any(sculpt(*shlex.split(line, True)[1:]).code for line in code.splitlines())
        printed = capsys.readouterr().out
        assert "order-bada 2 40 was paid." in printed and "['rewrite_context']" in printed

        with Path("sculpt.yaml").open("a") as settings:
            settings.write(re.search(r"`(lessons: .*?)`", text)[1])
        load_sculptor("sculpt.yaml", tools=[refund], outer=None).invoke({"messages": "Refund order 8."})
    assert paid == [6071, 40] and not server.refused
