target: dw.agg_sales_month
sources:
  f: dw.fact_sales
mappings:
  month_key: f.date_key // 100
  part_key: f.part_key
  quantity: sum(f.quantity)
  net_amount: sum(f.net_amount)
load:
  strategy: aggregate
  date: make_date(f.date_key // 10000, f.date_key // 100 % 100, 1)
  grain: month
