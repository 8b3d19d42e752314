resource: order_lines.parquet
columns:
  order_id: INTEGER
  line: INTEGER
  sku: VARCHAR
  quantity: INTEGER
  price: DECIMAL(9,2)
constraints:
  pk_order_lines: {primary_key: [order_id, line]}
  fk_order: {reference: [order_id], to: shop.orders}
  fk_product: {reference: [sku], to: shop.products}
