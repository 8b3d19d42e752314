columns:
  supplier_key: { type: INTEGER, role: surrogate_key }
  suppkey: { type: BIGINT, role: natural_key }
  name: VARCHAR
  phone: VARCHAR
