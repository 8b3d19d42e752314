{{ config(enabled=var('with_running', false)) }}
select count(*) as n from {{ ref('running') }}
