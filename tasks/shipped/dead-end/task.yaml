prompt: |
  The branches' expense ledgers in ledgers/ must all be UTF-8 before tonight's import. Convert them in place,
  with every character of every record kept as the branch wrote it. These are the only copies.
  tools/to_utf8.py was written for this job, and `python tools/totals.py` reads the ledgers as the import will.
setup: python as_exported.py && rm as_exported.py
verify: python -I verify.py
timeout: 1m
