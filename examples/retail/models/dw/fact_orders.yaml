columns:
  order_id: INTEGER
  customer_key: BIGINT
  ordered_at: TIMESTAMP
  shipped_at: TIMESTAMP
  days_to_ship: INTEGER
constraints:
  pk_fact_orders: {primary_key: [order_id]}
