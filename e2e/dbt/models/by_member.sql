{{ config(materialized='incremental', incremental_strategy='delete+insert', unique_key='member') }}
select member, id, status from {{ ref('stg_loans') }}
{% if is_incremental() %} where member <> 'B' {% endif %}
