"""A program that follows a released manual keeps working. Names may be added, and none may go."""

import json
from pathlib import Path

import pytest
from released_surface import flags, names, settings_keys, stored_keys


@pytest.fixture(params=sorted(Path(__file__).parent.glob("surface-*.json")), ids=lambda path: path.stem)
def released(request):
    return json.loads(request.param.read_text())


def by_position(parameters):
    return [name for name, about in parameters.items() if about["kind"].startswith("POSITIONAL")]


def test_every_name_takes_the_arguments_that_it_took(released):
    current = names()
    assert not released["names"].keys() - current.keys()
    for name, then in released["names"].items():
        if then is None:
            continue
        now = current[name]
        assert by_position(now)[: len(by_position(then))] == by_position(then), name
        for key, about in then.items():
            assert about.items() <= now.get(key, {}).items(), f"{name}: {key}"
        for key in now.keys() - then.keys():
            assert "default" in now[key] or now[key]["kind"].startswith("VAR"), f"{name} now needs {key}"


def test_every_settings_key_is_known(released):
    assert not set(released["settings"]) - set(settings_keys())


def test_every_flag_is_known(released):
    assert not set(released["flags"]) - set(flags())


def test_every_stored_key_has_the_default_that_it_had(released):
    now = stored_keys()
    assert {key: now.get(key, "gone") for key in released["stored"]} == released["stored"]
