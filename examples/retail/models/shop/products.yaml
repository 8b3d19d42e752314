resource: products.csv
csv:
  delimiter: ";"
  decimal: ","
columns:
  sku: VARCHAR
  name: {type: VARCHAR, also_named: [Product]}
  category: VARCHAR
  price: DECIMAL(9,2)
constraints:
  pk_products: {primary_key: [sku]}
