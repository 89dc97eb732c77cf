import codecs
import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from workspaces import call, contents, put

from context_sculpting.tools import search


def refusal(workspace, name, **args):
    result = call(workspace, name, **args)
    assert result.status == "error"
    return result.content


def test_a_file_is_read_whole_or_by_range(folder, workspace):
    put(folder, {"a.txt": "one\r\ntwo\x0c\r\nthree\r\n", "empty": ""})
    assert call(workspace, "read_file", path="a.txt").content == "one\ntwo\x0c\nthree"
    ranged = call(workspace, "read_file", path=str(folder / "a.txt"), start_line=3, end_line=99)
    assert ranged.content == "[lines 3-3 of 3]\nthree"
    assert call(workspace, "read_file", path="empty").content == "[empty file]"
    assert "lines 1 to 3" in refusal(workspace, "read_file", path="a.txt", start_line=4)


def test_what_cannot_be_read_is_named(folder, workspace):
    put(folder, {"main.py": "", "image": b"\x89PNG\0\0\0\r", "sub/a": ""})
    os.mkfifo(folder / "pipe")
    (folder / "loop").symlink_to("loop")
    expected = {"mian.py": "Similar: main.py", "image": "binary", "sub": "list_files", "pipe": "not a plain"}
    for path, hint in (expected | {"loop": "loop", "a\0": "null"}).items():
        assert hint in refusal(workspace, "read_file", path=path)


@pytest.mark.parametrize(
    "path", ["../out/a", "door/a", "link", "{}/out/a", ".env", "sub/.env.local", "alias"]
)
def test_no_tool_leaves_the_workspace_or_shows_keys(folder, workspace, tmp_path, path):
    put(tmp_path, {"out/a": "hush"})
    put(folder, {".env": "hush", "sub/.env.local": "hush"})
    for name, target in {"door": "../out", "link": "../out/a", "alias": ".env"}.items():
        (folder / name).symlink_to(target)
    path, before = path.format(tmp_path), contents(tmp_path)
    assert "hush" not in refusal(workspace, "read_file", path=path)
    refusal(workspace, "write_file", path=path, content="x")
    refusal(workspace, "edit_file", path=path, old="hush", new="x")
    refusal(workspace, "list_files", path=path)
    refusal(workspace, "search_files", path=path, pattern="hush")
    assert call(workspace, "search_files", pattern="hush").content == "No matches."
    assert contents(tmp_path) == before


@pytest.mark.parametrize("path", [".git/config", "lib/.GIT/hooks/pre-commit", "door/config"])
def test_nothing_is_written_in_a_repository(folder, workspace, path):
    (folder / "door").symlink_to(".git")
    assert "read-only" in refusal(workspace, "write_file", path=path, content="x")


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("encoding", "bom", "words"),
    [
        ("utf-8", b"", "naïve 日本"),
        ("utf-8", codecs.BOM_UTF8, "naïve"),
        ("utf-16-le", codecs.BOM_UTF16_LE, "日本"),
        ("utf-16-be", codecs.BOM_UTF16_BE, "日本"),
        ("utf-16-le", b"", "naïve"),
        ("utf-32-le", codecs.BOM_UTF32_LE, "日本"),
        ("cp1252", b"", "café costs 3 €"),
        ("cp1251", b"", "Этот файл сохранён в старой кодировке"),
        ("gbk", b"", "这个文件是用旧的中文编码保存的，我们不能改变它"),
        ("shift_jis", b"", "このファイルは古い文字コードで保存されています"),
    ],
)
def test_edits_keep_encoding_line_ends_and_mode(folder, workspace, encoding, bom, words, end):
    def saved(text):
        return bom + text.replace("\n", end).encode(encoding)

    put(folder, {"a": saved(f"{words}\none\ntwo\n")})
    (folder / "a").chmod(0o750)
    text, _, note = call(workspace, "read_file", path="a").content.partition("\n[")
    assert text == f"{words}\none\ntwo" and ("guessed" in note) != encoding.startswith("utf")
    call(workspace, "edit_file", path="a", old="one\ntwo", new=f"1\n{words}\\1")
    assert contents(folder) == {"a": (saved(f"{words}\n1\n{words}\\1\n"), True)}
    call(workspace, "write_file", path="a", content="all\nnew\n")
    assert (folder / "a").read_bytes() == saved("all\nnew\n")
    assert (folder / "a").stat().st_mode & 0o777 == 0o750


def test_a_guess_is_named_and_the_model_can_correct_it(folder, workspace):
    put(folder, {"a": "café naïve\n".encode() + b"\xff\n"})
    assert "guessed to be cp125" in call(workspace, "read_file", path="a").content
    assert "guessed: a (cp125" in call(workspace, "search_files", pattern="café").content
    assert call(workspace, "read_file", path="a", encoding="UTF8").content == "café naïve\n\ufffd"
    assert "guessed" in call(workspace, "edit_file", path="a", old="caf", new="Caf").content
    call(workspace, "edit_file", path="a", old="naïve", new="日本", encoding="utf-8")
    assert (folder / "a").read_bytes() == "Café 日本\n".encode() + b"\xff\n"
    for encoding in ("utf-8", "utf-16", "utf-8-sig", "koi8-r"):
        call(workspace, "write_file", path="a", content="да\n", encoding=encoding)
        assert (folder / "a").read_bytes() == "да\n".encode(encoding)
    for wrong in ("klingon", "hex", "utf-32"):
        assert wrong in refusal(workspace, "read_file", path="a", encoding=wrong)


@pytest.mark.parametrize(
    "text", ["\x1b[31mred\x1b[0m", "a ~{ab~}", "# coding: latin-1\né", "Ã©├─✓$%^&*", "é"]
)
def test_valid_utf8_is_never_read_as_anything_else(folder, workspace, text):
    put(folder, {"a": text})
    assert call(workspace, "read_file", path="a").content == text


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.binary(max_size=12), st.binary(max_size=12), st.sampled_from([None, "utf-8", "cp932", "big5"]))
@example(b"\x87\x90", b"\xfa\x4a", "cp932")  # Python would write these two with other bytes
def test_an_edit_changes_no_byte_outside_its_match(folder, workspace, before, after, encoding):
    put(folder, {"a": before + b"  <old>  " + after})
    result = call(workspace, "edit_file", path="a", old="<old>", new="<newer>", encoding=encoding)
    assert result.status == "success" or not encoding  # without one, it may be taken for binary
    middle = b"  <newer>  " if result.status == "success" else b"  <old>  "
    assert (folder / "a").read_bytes() == before + middle + after


def test_mixed_line_ends_stay_and_a_link_stays_a_link(folder, workspace):
    put(folder, {"a": "one\r\ntwo\nthree\r\nfour"})
    (folder / "link").symlink_to("a")
    call(workspace, "edit_file", path="link", old="\nfour", new="\n4")
    assert contents(folder) == {"a": (b"one\r\ntwo\nthree\r\n4", False), "link": "a"}


def test_a_failed_edit_changes_nothing_and_says_how_to_mend_it(folder, workspace):
    put(folder, {"a": b"def f():\n\treturn total\n\nx = 1\nx = 1 # caf\xe9\n"})
    before = contents(folder)

    def edit(old, new="y"):
        return refusal(workspace, "edit_file", path="a", old=old, new=new)

    assert "2 times, at lines 4, 5" in edit("x = 1")
    assert "white space:\ndef f():\n\treturn total\n[" in edit("def f():\n    return total")
    assert "lines 2-2:\n\treturn total\n[" in edit("return totals")
    assert "read the file again" in edit("something else entirely")
    assert "empty" in edit("")
    assert "cp1252" in edit("total", "合计")
    assert contents(folder) == before
    assert (
        "lines 4, 5" in call(workspace, "edit_file", path="a", old="x =", new="y =", replace_all=True).content
    )


def test_parallel_edits_of_one_file_all_land(folder, workspace):
    call(workspace, "write_file", path="new/folder/a", content="".join(f"<{n}>" for n in range(40)))
    with ThreadPoolExecutor(8) as pool:
        for n in range(40):
            pool.submit(call, workspace, "edit_file", path="new/folder/a", old=f"<{n}>", new="x")
    assert contents(folder) == {"new/folder/a": (b"x" * 40, False)}


def test_listing_and_search_skip_what_is_ignored_unless_asked(folder, workspace):
    names = ["a.py", "src/b.ts", "src/c.log", "src/keep.log", "build/d.py", "node_modules/e.py", ".git/f"]
    put(
        folder, dict.fromkeys(names, "x\nneedle\n") | {".gitignore": "build/\n*.log", "src/.gitignore": "!k*"}
    )
    assert call(workspace, "list_files", path="src").content == "src/.gitignore\nsrc/b.ts\nsrc/keep.log"
    assert call(workspace, "list_files", path="build").content == "build/d.py"
    found = call(workspace, "search_files", pattern="ne+dle", glob="*.{py,ts}", path=None)
    assert found.content == "a.py:2:needle\nsrc/b.ts:2:needle"


def test_long_listings_and_searches_say_that_there_is_more(folder, workspace):
    put(folder, {f"many/{n}": "x" for n in range(400)} | {"top": ""})
    assert call(workspace, "list_files").content.startswith("many/ (400 files)\ntop\n[401 files")
    assert call(workspace, "search_files", pattern="x").content.endswith("narrow the pattern, path or glob]")


def test_a_pattern_cannot_hang_the_process(folder, workspace, monkeypatch):
    monkeypatch.setattr(search, "SEARCH_SECONDS", 0.2)
    put(folder, {"a": "a" * 200 + "!"})
    assert "stopped after" in refusal(workspace, "search_files", pattern="(a|aa)+$")
    assert "too large" in refusal(workspace, "search_files", pattern="((a{999}){999}){999}")
    assert "Not a regular expression" in refusal(workspace, "search_files", pattern="f(")
    assert "wildcards" in refusal(workspace, "list_files", glob="*a" * 30)


def test_a_search_names_what_it_could_not_read(folder, workspace):
    put(folder, {"a.log": b"needle\nab\0cd\n"})
    assert (
        "not searched, as binary or too large: a.log"
        in call(workspace, "search_files", pattern="needle").content
    )


def test_a_bad_ignore_rule_spoils_no_other(folder, workspace):
    put(folder, {".gitignore": "build/\nobj\\\n[z-a]\n", "build/x.o": ""})
    assert call(workspace, "list_files").content == ".gitignore"


def test_a_key_is_not_overwritten_by_its_marker(folder, workspace, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "a-long-enough-value")
    put(folder, {"conf": "token = a-long-enough-value\nn = 1"})
    seen = call(workspace, "read_file", path="conf").content
    assert "edit_file" in refusal(workspace, "write_file", path="conf", content=seen.replace("1", "2"))
    call(workspace, "edit_file", path="conf", old="n = 1", new="n = 2")
    assert (folder / "conf").read_text() == "token = a-long-enough-value\nn = 2"
    assert call(workspace, "write_file", path="other", content=seen).status == "success"
