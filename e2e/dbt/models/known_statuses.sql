{{ config(materialized='ephemeral') }}
select status from {{ ref('stg_loans') }} {% if is_compiling() %} where false {% endif %}
