from pathlib import Path

import pytest
from commands import sculpt
from openai_server import OpenAIServer

UNPRICED = "outer: The price of next-years-model is unknown, so max_cost_usd counts it as free"


def write_settings(server, more=""):
    inner = f"{{model: 'openai:gpt-5.4-mini', base_url: '{server.url}'}}"
    outer = f"{{model: 'openai:next-years-model', base_url: '{server.url}'{more}}}"
    Path("sculpt.yaml").write_text(f"inner: {inner}\nouter: {outer}\n")


@pytest.mark.parametrize("command", [("check", "sculpt.yaml"), ("run", "Say hello, please.")])
def test_a_missing_price_is_named_before_any_call(command):
    with OpenAIServer([]) as server:  # it answers nothing, so the reviewer's turn never comes
        write_settings(server)
        ran = sculpt(*command)
    said = " ".join((ran.out + ran.err).split())
    assert UNPRICED in said and "price: {input: 0.5, output: 2}" in said


def test_a_price_of_the_users_own_needs_no_warning():
    with OpenAIServer([]) as server:
        write_settings(server, ", price: {input: 1, output: 2}")
        ran = sculpt("check", "sculpt.yaml")
    assert ran.code == 0 and "price" not in ran.out + ran.err
