columns:
  orderkey: BIGINT
  linenumber: INTEGER
  customer_key: INTEGER
  part_key: INTEGER
  supplier_key: INTEGER
  date_key: INTEGER
  quantity: DECIMAL(15,2)
  net_amount: DECIMAL(18,4)
  status: VARCHAR
constraints:
  pk_fact_sales: { primary_key: [orderkey, linenumber] }
