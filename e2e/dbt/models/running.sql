{{ config(enabled=var('with_running', false)) }}
select id from {{ ref('loans') }} union select id from {{ this }}
