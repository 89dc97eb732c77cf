"""Large tool results of every kind. Each has a question, and what an excerpt must show to answer it."""

import json
from typing import NamedTuple

import yaml


class Sample(NamedTuple):
    text: str
    question: str
    answer: list[str]
    """Shown from 60 tokens on."""
    shape: tuple[str, ...] = ()
    """Shown too, where there are 1,000 tokens."""
    path: str = ""


THINGS = ["floor lamp", "bath towel", "tool box", "wall clock", "tea pot"]
ASK = "Where is my violin case?"
PARCELS = [
    {"id": f"P-{1000 + n}", "item": THINGS[n % 5], "price": 20.25 + n, "state": "sent"} for n in range(400)
]
PARCELS[217] |= {"item": "violin case", "price": 255.57}
PARCELS[301] |= {"state": "lost"}
PARCELS[88] |= {"price": 98000.25}
ROW, ODD = ["P-1217", "255.57"], ("P-1301", "P-1088", "400")

CLAUSES = [f"A {THINGS[n % 5]} from shelf {n} is wrapped in paper, and goes by road." for n in range(300)]
CLAUSES[170] = "A violin case goes by air within nine days."
CODE = "".join(
    f"def fee_{n}(parcel):\n    base = parcel.weight * {n}\n\n    return max(base, parcel.floor_{n})\n\n\n"
    for n in range(200)
)
FEE = "base = parcel.weight * 120\n\n    return max(base, parcel.floor_120)"


def numbered(text, first=1, form="{:6}\t{}"):
    return "\n".join(form.format(n, line) for n, line in enumerate(text.split("\n"), first))


def rows(form, header=""):
    return header + "\n".join(form.format(*parcel.values()) for parcel in PARCELS)


def run_of(passed, failed, end):
    lines = [passed.format(n) for n in range(600)]
    return "\n".join([*lines[:300], failed, *lines[300:], end])


def translated(usual, rare, question, answer):
    found = [{"id": n, "text": rare if n == 150 else usual[n % len(usual)]} for n in range(300)]
    return Sample(json.dumps(found), question, [answer])


PYTEST = run_of(
    "tests/test_fees.py::test_fee_{} PASSED [ 50%]",
    "tests/test_fees.py::test_rounding FAILED [ 50%]\nE   assert <Fee object at 0x7f3a2c1d9e80> == 3",
    "===== 1 failed, 600 passed in 2.10s =====",
)
SAMPLES = {
    "json": Sample(json.dumps({"parcels": PARCELS, "more": False}), ASK, ROW, (*ODD, '"more": false')),
    "indented json": Sample(json.dumps({"data": {"parcels": PARCELS}}, indent=2), ASK, ROW, ODD),
    "json file": Sample(json.dumps(PARCELS, indent=2), ASK, ['\n    "price": 255.57,\n'], ODD, "a.json"),
    "json by id": Sample(json.dumps({p["id"]: p for p in PARCELS}), ASK, ROW, ODD),
    "json lines": Sample("\n".join(map(json.dumps, PARCELS)), ASK, ROW, ODD),
    "json cut off": Sample(json.dumps(PARCELS)[:-4000], ASK, ROW),
    "json in json": Sample(json.dumps({"body": json.dumps(PARCELS)}), ASK, ROW, ODD),
    "json in tags": Sample(f"<output>\n{json.dumps(PARCELS)}\n</output>", ASK, ROW, ODD),
    "json matches": Sample(
        json.dumps([{"file": f"src/part_{n // 40}.py", "line": n, "text": "fee(x)"} for n in range(800)]),
        "Who calls fee?",
        [],
        tuple(f'part_{n}.py" (40)' for n in range(20)),
    ),
    "json test results": Sample(
        "\n".join(
            json.dumps({"test": f"T{n}", "end": "fail" if n % 20 == 7 else "pass"}) for n in range(400)
        ),
        "",
        ['"T7"'],
        tuple(f'"T{n}"' for n in range(7, 400, 20)),
    ),
    "python": Sample(repr(PARCELS), ASK, ROW, ODD),
    "objects": Sample(f"[{rows('Parcel(id={!r}, item={!r}, price={}, state={!r}),')}]", ASK, ROW, ODD),
    "tuples": Sample(repr([tuple(parcel.values()) for parcel in PARCELS]), ASK, ROW, ODD),
    "csv": Sample(rows("{},{},{},{}", "id,item,price,state\n"), ASK, [*ROW, "id,item,price"], ODD),
    "numbered csv": Sample(numbered(rows("{},{},{},{}", "id,item,price,state\n")), ASK, [*ROW, "price"], ODD),
    "csv with notes": Sample(rows('{},{},"a,\n""b""",{},{}', "id,item,note,price,state\n"), ASK, ROW, ODD),
    "git log": Sample(
        "".join(f"commit {n:07}\nAuthor: Ann\n\n    {clause}\n\n" for n, clause in enumerate(CLAUSES)),
        ASK,
        ["commit 0000170", "nine days"],
    ),
    "psql records": Sample(
        rows("-[ RECORD 1 ]--\nid | {}\nitem | {}\nprice | {}\nstate | {}"), ASK, ROW, ODD
    ),
    "mysql records": Sample(rows("*** 1. row ***\nid: {}\nitem: {}\nprice: {}\nstate: {}"), ASK, ROW, ODD),
    "calendar": Sample(
        rows("BEGIN:VEVENT\nUID:{}\nSUMMARY:{}\nX-PRICE:{}\nSTATUS:{}\nEND:VEVENT"), ASK, ROW, ODD[:2]
    ),
    "mail": Sample(
        "".join(f"From: a{n}@b.test\nSubject: Hi\n\nHello,\n\n{c}\n\n" for n, c in enumerate(CLAUSES)),
        ASK,
        ["a170@b.test", "nine days"],
    ),
    "tsv": Sample(rows("{}\t{}\t{}\t{}", "id\titem\tprice\tstate\n"), ASK, [*ROW, "price"], ODD),
    "markdown table": Sample(
        rows("| {} | {} | {} | {} |", "| id | item | price | state |\n|---|---|---|---|\n"), ASK, ROW, ODD
    ),
    "aligned table": Sample(
        rows("{:8}{:14}{:<10}{}", "ID      ITEM          PRICE     STATE\n"), ASK, ROW, ODD
    ),
    "records": Sample(rows("Parcel id: {}\nItem: {}\nPrice: {}\nState: {}\n"), ASK, ROW, ODD),
    "html table": Sample(
        "<table><tr><th>id<th>item<th>price<th>state</tr>" + rows("<tr>" + "<td>{}</td>" * 4 + "</tr>"),
        ASK,
        [*ROW, "price"],
        ODD,
    ),
    "yaml": Sample(yaml.safe_dump({"parcels": PARCELS, "total": 7}), ASK, ROW, (*ODD, "total: 7")),
    "xml": Sample(
        "<all>" + rows('<p id="{}"><item>{}</item><price>{}</price><state>{}</state></p>') + "</all>",
        ASK,
        ROW,
        ODD[:2],
    ),
    "xml on one line": Sample(
        rows('<row id="{}" item="{}" price="{}" state="{}"/>').replace("\n", ""), ASK, ROW, ODD[:2]
    ),
    "search results": Sample(
        json.dumps([{"title": f"Page {n}", "text": " ".join(CLAUSES[n * 50 :][:50])} for n in range(6)]),
        ASK,
        ["nine days"],
        tuple(f"Page {n}" for n in range(6)),
    ),
    "chinese": translated(
        ["台灯已经发货", "毛巾正在运输"], "小提琴盒九天内空运", "我的小提琴盒在哪里？", "九天"
    ),
    "russian": translated(
        ["Лампа отправлена", "Чайник в пути"], "Скрипку везут девять дней", "Где скрипка?", "девять"
    ),
    "french": translated(["Lampe partie", "Thé en route"], "Étui à Orléans", "Et mon etui ?", "Orléans"),
    "greek": translated(["Η λάμπα έφυγε", "Το τσάι ήρθε"], "Μάθημα στις εννέα", "Ώρα μαθήματος;", "εννέα"),
    "hindi": translated(["दीपक भेजा गया", "तौलिया रास्ते में"], "किताबें नौ दिन में", "मेरी किताब कहाँ है?", "नौ दिन"),
    "prose": Sample("\n\n".join(CLAUSES), ASK, ["nine days"]),
    "prose on one line": Sample(" ".join(CLAUSES), ASK, ["nine days"]),
    "chinese prose": Sample(
        "台灯用纸包装，走公路。" * 300 + "小提琴盒九天内空运。" + "毛巾走水路。" * 300,
        "小提琴盒呢？",
        ["九天"],
    ),
    "markdown": Sample(
        "\n".join(f"## Part {n // 30}\n\n" * (n % 30 == 0) + clause for n, clause in enumerate(CLAUSES)),
        ASK,
        ["nine days"],
        tuple(f"## Part {n}" for n in range(10)),
    ),
    "html": Sample(
        "<html><script>let violin = 1</script><h1>Terms</h1>"
        + "".join(f"<p><b>{c}</b></p>" for c in CLAUSES),
        ASK,
        ["nine days"],
        ("# Terms",),
    ),
    "source": Sample(CODE, "Change fee_120.", [FEE], ("121: def fee_20;",)),
    "numbered source": Sample(numbered(CODE, 501), "Change fee_120.", ["  1221\tdef fee_120", "  1223\t\n"]),
    "braces below": Sample(
        "".join(f"public int Fee{n}(Parcel p)\n{{\n    return p.Weight * {n};\n}}\n\n" for n in range(200)),
        "Change Fee120.",
        ["Weight * 120;"],
        ("101: Fee20;",),
    ),
    "source in json": Sample(
        json.dumps({"path": "fees.py", "content": CODE}), "Change fee_120.", ["* 120"], (FEE,)
    ),
    "pytest": Sample(PYTEST, "", ["test_rounding", "1 failed"], ("E   assert <Fee",)),
    "log in json": Sample(json.dumps({"code": 1, "stdout": PYTEST}), "", ["1 failed"], ("test_rounding",)),
    "unittest": Sample(
        run_of(
            "test_{} (a.B) ... ok",
            "test_rounding (a.B) ... FAIL",
            "Ran 601 tests in 1s\n\nFAILED (failures=1)",
        ),
        "",
        ["test_rounding", "failures=1"],
    ),
    "cargo": Sample(
        run_of(
            "test fees::case_{} ... ok",
            "test fees::rounding ... FAILED\ntest result: FAILED. 300 passed; 1 failed",
            "test result: ok. 300 passed; 0 failed",
        ),
        "",
        ["fees::rounding", "1 failed"],
    ),
    "go": Sample(
        run_of(
            "--- PASS: TestFee{} (0.00s)", "--- FAIL: TestRounding (0.00s)\n    a_test.go:9: got 2", "FAIL"
        ),
        "",
        ["TestRounding"],
        ("got 2",),
    ),
    "jest": Sample(
        run_of(
            "  \x1b[32m✓\x1b[0m adds fee {} (1 ms)", "  ✕ rounds halves (3 ms)", "Tests: 1 failed, 600 passed"
        ),
        "",
        ["rounds halves", "1 failed"],
    ),
    "server log": Sample(
        run_of(
            "2026-01-05 10:00:00,120 INFO served page {}", "2026-01-05 10:00:01,004 ERROR disk is full", ""
        ),
        "",
        ["disk is full"],
        ("page 299", "page 300"),
    ),
    "access log": Sample(
        "\n".join(
            f'10.0.0.1 - - [05/Jan/2026:10:00:00 +0000] "GET /p/{n} HTTP/1.1" {503 if n == 321 else 200} 51'
            for n in range(600)
        ),
        "",
        ["/p/321 "],
    ),
    "git status": Sample(
        "On branch main\n" + "".join(f"\tmodified:   app/area_{n // 100}/f{n}.py\n" for n in range(900)),
        "",
        ["900 lines name"],
        tuple(f"area_{n}/ (100)" for n in range(9)),
    ),
    "git stat": Sample(
        "".join(f" app/area_{n // 100}/f{n}.py | 3 ++-\n" for n in range(900)) + " 900 files changed",
        "",
        ["900 lines name"],
        ("900 files changed", *(f"area_{n}/ (100)" for n in range(9))),
    ),
    "matches": Sample(
        "\n".join(f"src/part_{n // 40}.py:{n + 1}:    return fee(parcel_{n})" for n in range(800)),
        "Who calls fee?",
        ["800 lines name"],
        tuple(f"part_{n}.py (40)" for n in range(20)),
    ),
    "listing": Sample(
        "\n".join(f"app/area_{n // 100}/{'violin' if n == 777 else f'file_{n}'}.py" for n in range(2000)),
        ASK,
        ["app/area_7/violin.py"],
        ("2,000 lines name", *(f"area_{n}/ (100)" for n in range(20))),
    ),
    "diff": Sample(
        "".join(
            f"diff --git a/m{n}.py b/m{n}.py\n--- a/m{n}.py\n+++ b/m{n}.py\n@@ -1,20 +1,20 @@\n"
            + "".join(f"-old_{n}_{k} = 1\n+new_{n}_{k} = 2\n" for k in range(20))
            for n in range(12)
        ),
        "Why new_7_3?",
        ["m7.py", "+new_7_3 = 2"],
        tuple(f"m{n}.py (+20 -20)" for n in range(12)),
    ),
}
