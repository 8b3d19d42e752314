{% macro is_compiling() %}{{ return(flags.WHICH == 'compile') }}{% endmacro %}
