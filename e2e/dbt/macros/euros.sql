{% macro euros(cents) %}cast({{ cents }} / 100 as decimal(9, 2)){% endmacro %}
