sources:
  - name: desk
    schema: desk
    tables:
      - name: loans
models:
  - name: stg_loans
    columns:
      - name: id
        data_tests: [unique]
  - name: balances
    description: What each member has out.
    config:
      post_hook: select 1
    columns:
      - name: code
        description: The number on the card.
        data_tests: [unique, not_null]
  - name: first_seen
    columns:
      - name: id
        data_tests: [unique, not_null]
  - name: loans
    columns:
      - name: status
        data_tests:
          - accepted_values:
              arguments: { values: [open, returned] }
      - name: member
        data_tests:
          - relationships:
              arguments: { to: "ref('balances')", field: code }
