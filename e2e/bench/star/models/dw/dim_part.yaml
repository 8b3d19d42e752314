columns:
  part_key: { type: INTEGER, role: surrogate_key }
  partkey: { type: BIGINT, role: natural_key }
  name: VARCHAR
  brand: VARCHAR
  type: VARCHAR
  price: DECIMAL(15,2)
