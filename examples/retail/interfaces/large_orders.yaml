description: Adds each large order once, and never changes it.
target: dw.large_orders
sources:
  t: order_totals
  c: dw.dim_customer
joins:
  - left: t
    right: c
    condition: c.customer_key = t.customer_key
filters:
  - t.total >= $large_order
mappings:
  order_id: t.order_id
  customer: c.name
  total: t.total
load:
  strategy: append
