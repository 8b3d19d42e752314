select code, town, dbt_scd_id, dbt_valid_from, dbt_valid_to from {{ ref('member_history') }}
