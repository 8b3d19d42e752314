//! A whole query as a syntax tree, within the limits of an expression. DuckDB takes more than this parser does.

use std::ops::ControlFlow;

use sqlparser::ast::{Expr, Query, Visit, Visitor};
use sqlparser::keywords::Keyword;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::{Token, TokenWithSpan};

use super::dialect::Expressions;
use super::parse::{MAX_DEPTH, Source, tokens};

/// A chain of them is as deep as it is long.
const MAX_SET_OPERATIONS: usize = 64;

/// The error says what the query has too much of, or what isn't understood.
pub(crate) fn parse_select(text: &str) -> Result<Query, String> {
    let too_large = || "it is too long or too deeply nested for a drawing".to_owned();
    let tokens = tokens(&Source::new(text), true).map_err(|_| too_large())?;
    let combines = |it: &&TokenWithSpan| matches!(&it.token, Token::Word(word) if matches!(word.keyword, Keyword::UNION | Keyword::EXCEPT | Keyword::INTERSECT));
    if tokens.iter().filter(combines).count() > MAX_SET_OPERATIONS {
        return Err(too_large());
    }
    let mut parser = Parser::new(&Expressions).with_recursion_limit(MAX_DEPTH / 2).with_tokens_with_locations(tokens);
    let query = parser.parse_query();
    while query.is_ok() && parser.consume_token(&Token::SemiColon) {}
    match (query, parser.peek_token()) {
        (Ok(query), rest) if rest.token == Token::EOF => match query.visit(&mut Depth(0)) {
            ControlFlow::Continue(()) => Ok(*query),
            ControlFlow::Break(()) => Err(too_large()),
        },
        (Err(_), rest) if rest.token == Token::EOF => Err("a drawing has nothing like its last clause".to_owned()),
        (_, rest) => {
            Err(format!("a drawing has nothing like what stands at `{}` in line {}", rest.token, rest.span.start.line))
        }
    }
}

struct Depth(usize);

impl Visitor for Depth {
    type Break = ();

    fn pre_visit_expr(&mut self, _: &Expr) -> ControlFlow<()> {
        self.0 += 1;
        if self.0 > MAX_DEPTH { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    fn post_visit_expr(&mut self, _: &Expr) -> ControlFlow<()> {
        self.0 -= 1;
        ControlFlow::Continue(())
    }
}
