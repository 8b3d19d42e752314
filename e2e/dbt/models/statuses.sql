with known as (select * from {{ ref('known_statuses') }})
select status {% if flags.WHICH in ('run', 'build') %}, count(*) as loans {% endif %} from known group by 1
