//! DuckDB's grammar for expressions, where `sqlparser`'s own DuckDB dialect would read one differently.

use std::any::TypeId;

use sqlparser::dialect::{Dialect, DuckDbDialect, Precedence};
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::Token;

/// It leaves out named arguments with `=`, which would take the `a` of `if(a = 1, …)` for a parameter's name.
#[derive(Debug)]
pub struct Expressions;

macro_rules! supports {
    ($($feature:ident),+ $(,)?) => {$(
        fn $feature(&self) -> bool {
            true
        }
    )+};
}

impl Dialect for Expressions {
    fn dialect(&self) -> TypeId {
        TypeId::of::<DuckDbDialect>()
    }

    fn is_identifier_start(&self, c: char) -> bool {
        c.is_ascii_alphabetic() || c == '_' || (!c.is_ascii() && c.is_alphanumeric())
    }

    fn is_identifier_part(&self, c: char) -> bool {
        self.is_identifier_start(c) || c.is_ascii_digit() || c == '$'
    }

    fn is_delimited_identifier_start(&self, c: char) -> bool {
        c == '"'
    }

    fn get_next_precedence(&self, parser: &Parser) -> Option<Result<u8, ParserError>> {
        match parser.peek_token_ref().token {
            Token::StringConcat | Token::Ampersand | Token::ShiftLeft | Token::ShiftRight => {
                Some(Ok(self.prec_value(Precedence::PgOther)))
            }
            Token::Caret => Some(Ok(self.prec_value(Precedence::AtTz) + 1)),
            _ => None,
        }
    }

    supports!(
        allow_extract_single_quotes,
        support_map_literal_syntax,
        supports_aggregate_order_by_with_empty_args,
        supports_array_typedef_with_brackets,
        supports_bitwise_shift_operators,
        supports_comma_separated_trim,
        supports_cte_materialization,
        supports_dictionary_syntax,
        supports_filter_during_aggregation,
        supports_from_first_select,
        supports_group_by_expr,
        supports_lambda_functions,
        supports_named_fn_args_with_assignment_operator,
        supports_nested_comments,
        supports_notnull_operator,
        supports_numeric_literal_underscores,
        supports_order_by_all,
        supports_select_wildcard_exclude,
        supports_select_wildcard_rename,
        supports_select_wildcard_replace,
        supports_string_escape_constant,
        supports_tilde_like_match_operator,
        supports_trailing_commas,
        supports_window_function_null_treatment_arg,
    );
}
