description: An accumulating fact. An order's row is updated when it ships.
target: dw.fact_orders
sources:
  o: shop.orders
lookups:
  c:
    datastore: dw.dim_customer
    match:
      customer_id: o.customer_id
    at: o.ordered_at
mappings:
  order_id: o.id
  customer_key: c.customer_key
  ordered_at: o.ordered_at
  shipped_at: o.shipped_at
  days_to_ship: date_diff('day', o.ordered_at, o.shipped_at)
load:
  strategy: merge
  changed_on: coalesce(o.shipped_at, o.ordered_at)
  lookback: 3 days
  slice: quarter
