prompt: |
  Last night's settlement failed. Find out why, from logs/, the source in src/ and the pricing trace.

  The trace is in a buffer that is about to be overwritten, so begin by running `python ops/drain_trace.py`.
  It prints the trace and empties the buffer: it works once.

  Write answer.json with exactly these keys:

  {"order": "<id of the order that made the settlement fail>",
   "function": "<name of the function in src/ that made its total invalid>",
   "change": "<id of the settings change that gave that function the value it used>"}
setup: python generate.py && rm generate.py
verify: python -I verify.py
timeout: 1m
