columns:
  month: {type: DATE, role: period}
  sku: {type: VARCHAR(7), role: natural_key}
  on_hand: INTEGER
