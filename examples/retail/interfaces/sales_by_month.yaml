description: Revenue by month and category, with each category's rank in its month.
target: dw.sales_by_month
sources:
  s: dw.fact_sales
  p: dw.dim_product
joins:
  - left: s
    right: p
    condition: p.sku = s.sku
mappings:
  month: date_trunc('month', s.ordered_on)
  category: p.category
  revenue: sum(s.amount)
  rank: rank() OVER (PARTITION BY date_trunc('month', s.ordered_on) ORDER BY sum(s.amount) DESC)
load:
  strategy: replace
