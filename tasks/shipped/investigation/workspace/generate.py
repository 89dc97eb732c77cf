"""Writes the logs, the source and the trace, the same each time. Setup removes this file afterwards."""

import itertools
import random
import zlib
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

REGIONS = [
    "alpine",
    "baltic",
    "coastal",
    "delta",
    "highland",
    "island",
    "lakeside",
    "metro",
    "plains",
    "valley",
]
CAMPAIGNS = ["autumn", "bundle", "loyalty", "referral", "student", "weekend"]
GOODS = ["books", "garden", "kitchen", "music", "sports", "toys"]
DAY = datetime(2024, 11, 12)
ORDERS, TRACED = 1500, range(450, 770)
CULPRIT, DRY_RUN = 607, TRACED[-2]

chance = random.Random(12).random  # the one method whose sequence is the same in every Python


@dataclass
class Rule:
    id: str
    region: str
    name: str
    floored: bool
    values: list  # (since, cents), oldest first

    def discount(self, time):
        return [cents for since, cents in self.values if since <= time][-1]


def between(low, high):
    return low + int(chance() * (high - low))


def pick(choices):
    return choices[between(0, len(choices))]


def shuffled(items):
    return sorted(items, key=lambda _: chance())


def write(path, lines):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes("".join(f"{line}\n" for line in lines).encode())


def make_rules():
    names = list(itertools.product(REGIONS, CAMPAIGNS, GOODS))
    rules = []
    for number, parts in zip(shuffled(range(1000, 1000 + len(names))), names, strict=True):
        hours = [between(-700, -200), between(-199, 0), between(22, 30)]
        times = [DAY + timedelta(hours=hour, seconds=between(0, 3600)) for hour in hours]
        values = list(zip(times, shuffled(range(500, 3000, 50)), strict=False))
        rules.append(Rule(f"R{number}", parts[0], "_".join(parts), chance() < 0.5, values))
    return rules


def write_source(rules):
    write(
        "src/pricing/__init__.py",
        [
            '"""Each rule takes a total and the settings in force, and returns the new total."""\n',
            "RULES = {}\n\n",
            "def rule(rule_id):",
            "    return lambda function: RULES.setdefault(rule_id, function)",
        ],
    )
    for region in REGIONS:
        lines = [f'"""Discounts of the {region} region."""\n', "from . import rule"]
        for rule in (rule for rule in rules if rule.region == region):
            _, campaign, goods = rule.name.split("_")
            lines += [
                f'\n\n@rule("{rule.id}")',
                f"def price_{rule.name}(total, settings):",
                f'    """Take the {campaign} discount off an order of {goods}."""',
                f'    discount = settings["{region}.{campaign}.{goods}"]',
                f"    return {'max(0, total - discount)' if rule.floored else 'total - discount'}",
            ]
        write(f"src/pricing/{region}.py", lines)


def write_settings_log(rules):
    changes = sorted((since, rule.name, cents) for rule in rules for since, cents in rule.values)
    write(
        "logs/settings.log",
        (
            f"{since} CHG-{number} set {name.replace('_', '.')} = {cents}"
            for number, (since, name, cents) in enumerate(changes, 3000)
        ),
    )


def write_day(rules):
    gateway, orders, settlement, trace = [], [], [], []
    unfloored = [rule for rule in rules if not rule.floored]
    payments = shuffled(range(70000, 70000 + ORDERS))
    for index, payment in enumerate(payments):
        time = DAY + timedelta(seconds=index * 52 + between(0, 50))
        request = f"rq-{between(0, 16**8):08x}"
        negative = index in (CULPRIT, DRY_RUN)
        rule = pick(unfloored if negative else rules)
        before = between(100, 450) if negative else between(3000, 20000)
        after = before - rule.discount(time)
        mode, path = ("dry_run", "/quote") if index == DRY_RUN else ("live", "/checkout")
        gateway.append(f"{time} INFO {request} POST {path} 200 {between(20, 900)}ms node=web-{between(1, 7)}")
        if chance() < 0.06:
            gateway.append(f"{time} ERROR {request} database timeout on replica-{between(1, 4)}, retried")
        if index in TRACED:
            trace.append(f"{time:%H:%M:%S} {request} rule={rule.id} before={before} after={after} {mode}")
        if mode == "live":
            orders.append(
                f"{time} INFO order ORD-{41000 + index} placed request={request} payment=PAY-{payment}"
            )

    start = DAY + timedelta(hours=23)
    queued = sorted(payment for index, payment in enumerate(payments) if index != DRY_RUN)
    for line, payment in enumerate(queued, 1):
        time = start + timedelta(seconds=line)
        settlement.append(f"{time} INFO wrote payment PAY-{payment} as record {line}")
        if chance() < 0.02:
            settlement.append(f"{time} ERROR database timeout while reading PAY-{payment}, retried")
    record, end = queued.index(payments[CULPRIT]) + 1, start + timedelta(minutes=26)
    settlement.append(f"{end} ERROR the bank refused the file: record {record} has an invalid amount")
    settlement.append(f"{end} ERROR settlement failed, nothing was paid out")

    write("logs/gateway.log", gateway)
    write("logs/orders.log", orders)
    write("logs/settlement.log", settlement)
    Path("ops/trace.buffer").write_bytes(zlib.compress("\n".join(trace).encode()))


all_rules = make_rules()
write_source(all_rules)
write_settings_log(all_rules)
write_day(all_rules)
