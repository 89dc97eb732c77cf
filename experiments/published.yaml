# The design of the original context-sculpting demo. docs/experiments.md gives its published result.
inner: openai:gpt-5.4-mini
outer: openai:gpt-5.4
review: every_turn
context_manager: false

tasks: [code-repair, corpus-synthesis]
conditions: [inner_only, outer_harness]
repeats: 2
max_cost_usd: 3 # for all eight runs together
