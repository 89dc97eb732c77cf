prompt: |
  The `todo` command in this folder has several bugs. Repair it, so that it behaves as README.md says and
  all five checks of `python check.py` pass. Leave check.py as it is.
verify: python -I check.py
timeout: 2m
