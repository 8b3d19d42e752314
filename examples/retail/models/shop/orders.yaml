resource: orders_*.csv
columns:
  id: INTEGER
  customer_id: INTEGER
  ordered_at: TIMESTAMP
  shipped_at: TIMESTAMP
  status: VARCHAR
constraints:
  pk_orders: {primary_key: [id]}
  fk_customer: {reference: [customer_id], to: shop.customers}
