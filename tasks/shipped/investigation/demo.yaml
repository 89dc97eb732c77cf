# Large results leave the context as previews. The agent gets one line of the first back from the stash.
settings:
  window: 32k
turns:
  - say: The trace first, before it is overwritten.
    calls:
      - bash: {command: python ops/drain_trace.py}
  - calls:
      - read_file: {path: README.md}
      - bash: {command: cat logs/settlement.log}
  - say: The bank refused record 797. I'll follow it back to its payment.
    calls:
      - bash: {command: grep 'as record 797$' logs/settlement.log}
  - calls:
      - bash: {command: grep PAY-70796 logs/orders.log}
      - bash: {command: cat logs/gateway.log}
  - say: That is order ORD-41607, from request rq-2561c232. Only the trace says which rule priced it.
    calls:
      - retrieve_context: {pattern: rq-2561c232 rule=}
  - say: Rule R1259 took its total from 445 to -2005.
    calls:
      - bash: {command: grep -h -A4 R1259 src/pricing/*.py}
  - say: That function has no floor at zero. Now the setting that it reads.
    calls:
      - bash: {command: grep -F plains.loyalty.kitchen logs/settings.log}
  - say: The latest change came after the order. CHG-3435 was in force, and its 2450 matches the trace.
    calls:
      - write_file:
          path: answer.json
          content: |
            {"order": "ORD-41607", "function": "price_plains_loyalty_kitchen", "change": "CHG-3435"}
  - say: >-
      The bank refused the settlement because ORD-41607 had a negative total. price_plains_loyalty_kitchen
      took a discount of 2450 cents, set by CHG-3435, off an order of 445, and does not stop at zero.
