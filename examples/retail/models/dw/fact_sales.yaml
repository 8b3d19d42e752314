description: One row for each line of an order.
columns:
  customer_key: BIGINT
  ordered_on: DATE
  order_id: INTEGER
  line: INTEGER
  sku: VARCHAR(7)
  amount: {type: "DECIMAL(12,2)", required: true}
constraints:
  pk_fact_sales: {primary_key: [order_id, line]}
  fk_customer: {reference: [customer_key], to: dw.dim_customer}
  fk_product: {reference: [sku], to: dw.dim_product}
  positive: {check: amount > 0}
  ix_ordered_on: {index: [ordered_on]}
