{{ config(materialized='ephemeral') }}
with stg_loans as (select * from {{ ref('stg_loans') }})
select * from stg_loans where status = 'open'
