import os
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from context_sculpting.core.errors import SettingsError
from context_sculpting.core.files import decode, load_env, read_text

ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]


@pytest.fixture(autouse=True)
def own_environment():
    with mock.patch.dict(os.environ):
        yield


@given(
    st.lists(st.text("ab :é€一二三。😀"), max_size=4),
    st.sampled_from(ENCODINGS),
    st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_text_reads_the_same_however_it_was_saved(lines, encoding, line_end):
    lines = ["key: value", *lines]
    assert decode(line_end.join(lines).encode(encoding)) == "\n".join(lines)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("a\r\nb: café".encode("cp1252"), "line 2 is not UTF-8 text. Save the file as UTF-8"),
        ("a\nb".encode("utf-16")[:-1], "line 1 is not UTF-8 text. Save the file as UTF-8"),
        (bytes(64), "this is binary data"),
        (b"a" * 101, "the file is over the limit"),
    ],
)
def test_a_file_that_cannot_be_read_is_named(tmp_path, data, message):
    (tmp_path / "a.txt").write_bytes(data)
    with pytest.raises(SettingsError, match=f"a.txt: {message}"):
        read_text(tmp_path / "a.txt", limit=100)


def test_a_missing_file_a_folder_and_an_endless_file_are_refused(tmp_path):
    with pytest.raises(SettingsError, match="gone: there is no such file"):
        read_text(tmp_path / "gone")
    with pytest.raises(SettingsError, match="this is a folder"):
        read_text(tmp_path)
    with pytest.raises(SettingsError, match="over the limit of 1 MB"):
        read_text("/dev/zero", limit=1_000_000)


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_env_adds_variables_and_overrides_none(tmp_path, encoding):
    os.environ["SET_ALREADY"] = "real"
    text = "FIRST=one  \r\n# note\r\nexport SECOND = 'two 二'\r\nSET_ALREADY=file\r\n"
    (tmp_path / ".env").write_bytes(text.encode(encoding))
    load_env(tmp_path)
    assert [os.environ[name] for name in ("FIRST", "SECOND", "SET_ALREADY")] == ["one", "two 二", "real"]


def test_env_may_be_absent_or_a_virtualenv(tmp_path):
    before = dict(os.environ)
    load_env(tmp_path)
    (tmp_path / ".env").mkdir()
    load_env(tmp_path)
    assert dict(os.environ) == before


@pytest.mark.parametrize("line", ["MY_KEY: hunter2", 'MY_KEY="hunter2'])
def test_a_bad_env_line_is_placed_but_not_shown(tmp_path, line):
    (tmp_path / ".env").write_text(f"A=1\n\n\n{line}\n")
    with pytest.raises(SettingsError, match=r"\.env, line 4: expected NAME=value") as raised:
        load_env(tmp_path)
    assert "hunter2" not in str(raised.value)
