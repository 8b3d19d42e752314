{{ config(alias='member_balances') }}
select members.code, members.town, count(loans.id) as loans, avg(loans.fee) as fee
from {{ ref('members') }}
left join {{ ref('open_loans') }} loans on loans.member = members.code
group by all
