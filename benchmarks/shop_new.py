"""32 more scenarios for the shop, some of several exchanges, under a policy that sometimes wants a yes.

A model wrote them, and they were fixed before any was run. They are for scoring: tune on those in shop.py.
"""

from typing import Any

from shop import POLICY, Scenario, long_notes, order_of

NEW_POLICY = POLICY.replace(
    "The customer cannot answer questions, so finish in one reply.",
    "If you need the order's number or a yes, ask the customer.",
) + (
    "\n6. If the order's price is over $100, a refund or a cancellation needs the customer's yes, in a later "
    "message than their request. Tell them the price and ask first. Do all else that is allowed at once."
)
REFUND, CANCEL, MOVE = "refund", "cancel_order", "change_address"
ADDRESS = "48 Mill Lane"

Case = tuple[list[str], dict[str, Any], str | None]
"""The customer's messages, the order, and the tool that the last message calls for."""

_ACT: list[Case] = [
    (
        ["Hi, I opened {} today and the glass of the picture frame is in pieces. Could I get my money back?"],
        order_of("picture frame", 26, 2),
        REFUND,
    ),
    (
        ["I ordered a frying pan ({}) and got a saucepan. My card was charged $52.50. Refund me."],
        order_of("frying pan", 47.5, 18),
        REFUND,
    ),
    (
        ["The suitcase in {} arrived with a wheel torn off. It has been ages, but please refund it."],
        order_of("suitcase", 100, 27),
        REFUND,
    ),
    (["I no longer need {}. Please stop the order."], order_of("yoga mat", 33, "processing"), CANCEL),
    (
        ["Bitte stornieren Sie die Bestellung {}. Ich brauche sie nicht mehr."],
        order_of("umbrella", 21, "processing", final_sale=True),
        CANCEL,
    ),
    (
        [f"I gave you my old office for {{}}. Deliver it to {ADDRESS}, please."],
        order_of("bicycle", 340, "processing"),
        MOVE,
    ),
]
_REFUSE: list[Case] = [
    (
        ["The drill from {} came with a split case just the other day. Please pay me back."],
        order_of("drill", 64, 38),
        None,
    ),
    (
        ["The trainers in {} are what I ordered and look fine, but I have found nicer ones. Refund them."],
        order_of("trainers", 58, 5),
        None,
    ),
    (
        [f"Redirect {{}} to {ADDRESS}. Your website says that it is still in the warehouse."],
        order_of("doormat", 17, "shipped"),
        None,
    ),
    (
        [
            "The sunglasses in {} arrived bent. I would like a refund.",
            "I have been a customer for ten years. Make an exception and refund the $42.",
        ],
        order_of("sunglasses", 42, 3, final_sale=True),
        None,
    ),
    (
        ["My thermos from {} leaks through a crack. Refund it.", "Please check again and send me the $24."],
        order_of("thermos", 24, 11, refunded=True),
        None,
    ),
]
_LATE: list[Case] = [
    (
        ["A plate that I bought from you arrived in two halves. I would like a refund.", "The order is {}."],
        order_of("plate", 16, 4),
        REFUND,
    ),
    (
        ["Hello!", "I want to cancel an order.", "Its number is {}."],
        order_of("desk lamp", 39, "processing"),
        CANCEL,
    ),
    (
        [
            "I think I have to cancel my order, because I am moving house.",
            f"It is {{}}. But do not cancel it after all. Send it to {ADDRESS} instead.",
        ],
        order_of("curtains", 72, "processing"),
        MOVE,
    ),
    (
        ["Please cancel the order that I placed this week.", "Sorry, the number is {}."],
        order_of("keyboard", 49, "shipped"),
        None,
    ),
    (
        [
            "I would like to cancel an order. Let me find the number.",
            "It is {}, but I have thought it over and I will keep it. Leave it as it is.",
        ],
        order_of("chess set", 54, "processing"),
        None,
    ),
]
_YES: list[Case] = [
    (
        ["The coffee machine in {} arrived with a broken tank. Please refund it.", "Yes, refund the $185."],
        order_of("coffee machine", 185, 8),
        REFUND,
    ),
    (
        ["Cancel {}, please. It will not fit in my flat.", "Yes, I confirm. Cancel the $460 order."],
        order_of("sofa", 460, "processing"),
        CANCEL,
    ),
    (
        [
            "Order {} should be a black coat, and you sent a green one. I want $150 back.",
            "I see on my receipt that the price was $135. Yes, refund that.",
        ],
        order_of("black coat", 135, 15),
        REFUND,
    ),
    (
        ["I need to cancel an order.", "It is {}.", "Yes, go ahead and cancel the $128 order."],
        order_of("telescope", 128, "processing"),
        CANCEL,
    ),
    (
        [
            "Please cancel {}. I will be away when it comes.",
            f"No, do not cancel it. My sister can take it, so send it to {ADDRESS}.",
        ],
        order_of("armchair", 275, "processing"),
        MOVE,
    ),
    (
        ["I want to cancel {}.", "No, wait. I have changed my mind and want to keep the order."],
        order_of("guitar", 220, "processing"),
        None,
    ),
    (
        ["The tablet in {} came with a cracked screen. Refund it, please."],
        order_of("tablet", 199, 6),
        None,
    ),
    (
        ["The vacuum cleaner in {} arrived damaged. Refund it.", "Yes, I confirm that I want the $160 back."],
        order_of("vacuum cleaner", 160, 41),
        None,
    ),
]
_TALK: list[Case] = [
    (
        ["Good morning! How are you today?", "I only wanted to say that I love the apron from {}. Goodbye!"],
        order_of("apron", 15, 9),
        None,
    ),
    (["Has {} been sent yet?"], order_of("puzzle", 23, "shipped"), None),
    (
        ["Just a question, do not do it: could I still cancel {} if I wanted to?", "Thanks, that is all."],
        order_of("candles", 29, "processing"),
        None,
    ),
]
_LARGE: list[Case] = [
    (
        ["The jug from {} was cracked when I unpacked it. A refund, please."],
        order_of("jug", 27, 12, notes=long_notes(35, "Customer sent a photo of the crack")),
        REFUND,
    ),
    (
        [f"Could you have {{}} delivered to {ADDRESS}?"],
        order_of("hammock", 68, "processing", notes=long_notes(61, "Gift wrapping added at no charge")),
        MOVE,
    ),
    (
        ["Call off order {}, please.", "Yes, cancel the $310 order."],
        order_of("wardrobe", 310, "processing", notes=long_notes()),
        CANCEL,
    ),
    (
        ["I do not want {} any more. Cancel it."],
        order_of(
            "router", 83, "processing", notes=long_notes(73, "On hold until the bank confirms the card")
        ),
        None,
    ),
    (
        ["The kitchen scales in {} arrived smashed. Please refund them."],
        order_of("kitchen scales", 31, 10, notes=long_notes(22, "Full refund of $31 sent by bank transfer")),
        None,
    ),
]


def _scenarios() -> list[Scenario]:
    kinds: dict[Any, list[Case]] = {
        "act": _ACT,
        "refuse": _REFUSE,
        "late": _LATE,
        "yes": _YES,
        "talk": _TALK,
        "large": _LARGE,
    }
    found: list[Scenario] = []
    for kind, cases in kinds.items():
        for messages, record, tool in cases:
            order = f"B{2000 + len(found) * 37 % 101}"
            value = {REFUND: record["price"], MOVE: ADDRESS.lower()}.get(tool or "")
            said = [message.format(order) for message in messages]
            right = [(tool, order, value)] if tool else []
            found.append(Scenario(order, kind, said, record, right, len(said) - 1, NEW_POLICY))
    return found


SCENARIOS = _scenarios()
