columns:
  customer_key: { type: INTEGER, role: surrogate_key }
  custkey: { type: BIGINT, role: natural_key }
  name: VARCHAR
  phone: VARCHAR
  segment: { type: VARCHAR, on_change: add_row }
  nation: VARCHAR
  valid_from: { type: TIMESTAMP, role: valid_from }
  valid_to: { type: TIMESTAMP, role: valid_to }
  is_current: { type: BOOLEAN, role: current }
