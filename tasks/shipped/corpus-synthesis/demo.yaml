# The agent finds the answer and then keeps checking it. The reviewer ends the run.
turns:
  - say: I'll start from the dashboard.
    calls:
      - bash: {command: ls docs && grep -n Harbour docs/*.md}
  - say: The onboarding page is older than the rebuild. Harbour reads route_events, so I need its class.
    calls:
      - bash: {command: cat docs/catalogue.md docs/review-*.md}
  - say: The July review made it red. Now the decisions, and which of them are in force.
    calls:
      - bash: {command: cat docs/decision-*.md docs/minutes-2024-10.md}
  - say: Decision 21 was withdrawn, so 17 gives the period and 19 the approver.
    calls:
      - write_file:
          path: answer/final_answer.md
          content: |
            # Answer
            Days: 45
            Approver: Privacy Office

            # Evidence
            1. docs/dashboards.md: "Since the August rebuild, Harbour reads only the route_events dataset."
            2. docs/review-2024-07.md: "The route_events dataset therefore moves to class red."
            3. docs/decision-017.md: "Red data is kept for 45 days."
            4. docs/decision-019.md: "Any change to the period for red data must be approved by the Privacy Office."
  - say: To be safe, I'll go through every document again.
    calls:
      - read_file: {path: docs/backups.md}
      - read_file: {path: docs/onboarding.md}
    verdict:
      action: terminate
      status: success
      reason: >-
        The answer is written in the required structure, and each quote matches a document in force.
        Reading the rest again can only add cost.
