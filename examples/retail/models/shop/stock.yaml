resource: stock.csv
columns:
  sku: VARCHAR
  on_hand: INTEGER
  counted_on: DATE
constraints:
  pk_stock: {primary_key: [sku]}
