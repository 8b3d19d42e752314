{{ config(materialized='incremental') }}
select id, status from {{ ref('stg_loans') }}
{% if is_incremental() %} where id > (select max(id) from {{ this }}) {% endif %}
