{{ config(materialized='view') }}
-- Fees arrive in cents.
select id, member, status, {{ euros('fee') }} as fee from {{ source('desk', 'loans') }}
