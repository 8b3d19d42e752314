resource: customers.csv
columns:
  id: INTEGER
  name: VARCHAR
  city: VARCHAR
  segment: VARCHAR
  joined_on: DATE
filters:
  - segment <> 'test'
constraints:
  pk_customers: {primary_key: [id]}
