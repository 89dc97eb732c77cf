# Settings for `sculpt run` and for Studio. `sculpt check sculpt.yaml` checks them, and spends nothing.
# Keys belong in the environment or in .env: see .env.example.

inner: openai:gpt-5.4-mini  # does the work
outer: openai:gpt-5.4       # reviews it; also: human, none

# A model on a server of your own:
# inner: {model: "openai:my-model", base_url: "http://127.0.0.1:8080/v1", price: {input: 0, output: 0}}

review: adaptive            # every 10 turns and each answer; for a conversation, use chat
context_manager: auto       # also: agentic, false, or strategies of your own

max_turns: 100
max_cost_usd: 5             # counts every model
# max_seconds: 20m

# workspace: ./project      # adds file and shell tools, and its files roll back with the context
# sandbox: {network: true}  # commands have no network by default
