description: A periodic snapshot. The shop shows only each product's last count, and this keeps one for each month.
target: dw.stock_by_month
sources:
  s: shop.stock
mappings:
  sku: s.sku
  on_hand: s.on_hand
load:
  strategy: snapshot
  changed_on: s.counted_on
  grain: month
  from: 2025-10-01
