description: A row for each line of an order, with the customer as it was on that day.
target: dw.fact_sales
sources:
  o: shop.orders
  l: shop.order_lines
joins:
  - left: o
    right: l
    condition: l.order_id = o.id
filters:
  - o.status <> 'void'
lookups:
  c:
    datastore: dw.dim_customer
    match:
      customer_id: o.customer_id
    at: o.ordered_at
mappings:
  customer_key: c.customer_key
  ordered_on: o.ordered_at::DATE
  order_id: l.order_id
  line: l.line
  sku: l.sku
  amount: l.quantity * l.price
load:
  strategy: merge
  max_rejects: 1%
