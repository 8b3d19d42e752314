columns:
  order_id: INTEGER
  customer: VARCHAR
  total: DECIMAL(12,2)
constraints:
  pk_large_orders: {primary_key: [order_id]}
