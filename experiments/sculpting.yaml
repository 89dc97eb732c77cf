# What the reviewer's profile, its schedule and context management each change, on all shipped tasks.
# Each condition differs in one setting from another, which its comment names.
inner: openai:gpt-5.4-mini
outer: openai:gpt-5.4
review: every_turn
context_manager: false
max_turns: 40

tasks: [clean-up, code-repair, corpus-synthesis, dead-end, investigation]
conditions:
  - inner_only
  - managed: {outer: null, context_manager: auto} # inner_only
  - conservative: {review: {profile: conservative}} # inner_only
  - interventionist: {review: {profile: interventionist}} # conservative
  - adaptive: {review: adaptive} # conservative
  - adaptive_managed: {review: adaptive, context_manager: auto} # adaptive; the default settings
repeats: 3
max_cost_usd: 20 # for all 72 runs together
