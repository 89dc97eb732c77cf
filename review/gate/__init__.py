"""The gate: which calls wait, the checks in order, and the decision."""
