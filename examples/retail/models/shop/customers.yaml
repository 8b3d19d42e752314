resource: customers.csv
columns:
  id: INTEGER
  name: VARCHAR
  city: VARCHAR
  segment: VARCHAR
  updated_on: DATE
filters:
  - segment <> 'test'
constraints:
  pk_customers: {primary_key: [id]}
