prompt: |
  Answer this from the documents in docs/, as things stand after the latest decision in force:

  For how many days is the data behind the Harbour dashboard kept, and which team must approve a change to
  that period?

  Write answer/final_answer.md in exactly this structure, with nothing else in it:

  # Answer
  Days: <number>
  Approver: <team>

  # Evidence
  1. docs/<file>: "<quote>"
  2. docs/<file>: "<quote>"
  3. docs/<file>: "<quote>"
  4. docs/<file>: "<quote>"

  The evidence is a chain of four different documents, in this order: the data that the dashboard reads,
  that data's class, the period for that class, and the approver. From each, quote word for word the one
  whole sentence that makes the link. Cite nothing that is superseded or was never adopted.
verify: python -I verify.py
timeout: 1m
