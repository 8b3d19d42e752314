name: library
profile: library
models:
  library:
    +materialized: table
