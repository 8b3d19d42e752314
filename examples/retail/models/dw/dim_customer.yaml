columns:
  customer_key: {type: BIGINT, role: surrogate_key}
  customer_id: {type: INTEGER, role: natural_key}
  name: {type: VARCHAR, required: true}
  city: {type: VARCHAR, on_change: add_row}
  segment: VARCHAR
  valid_from: {type: TIMESTAMP, role: valid_from}
  valid_to: {type: TIMESTAMP, role: valid_to}
