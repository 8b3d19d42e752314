columns:
  month: { type: DATE, role: period }
  month_key: INTEGER
  part_key: INTEGER
  quantity: DECIMAL(18,2)
  net_amount: DECIMAL(18,4)
