//! A whole query as a syntax tree, within the limits of an expression. DuckDB takes more than this parser does.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use sqlparser::ast::{Expr, Query, Visit, Visitor};
use sqlparser::keywords::Keyword;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::{Token, TokenWithSpan};

use super::dialect::Expressions;
use super::parse::{MAX_DEPTH, Source, tokens};

/// A chain of them is as deep as it is long.
const MAX_SET_OPERATIONS: usize = 64;
const SET_OPERATORS: [Keyword; 3] = [Keyword::UNION, Keyword::EXCEPT, Keyword::INTERSECT];

/// The error says what the query has too much of, or what isn't understood.
pub(crate) fn parse_select(text: &str) -> Result<Query, String> {
    let too_large = || "it is too long or too deeply nested for a drawing".to_owned();
    let tokens = tokens(&Source::new(text), true).map_err(|_| too_large())?;
    if tokens.iter().filter(|it| SET_OPERATORS.contains(&keyword(&it.token))).count() > MAX_SET_OPERATIONS {
        return Err(too_large());
    }
    let tokens = with_select_lists(tokens);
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

fn keyword(token: &Token) -> Keyword {
    if let Token::Word(word) = token { word.keyword } else { Keyword::NoKeyword }
}

/// How far the query within one pair of brackets has come.
#[derive(Clone, Copy)]
enum Progress {
    Start,
    With,
    /// It began with the `FROM` at this position, and has had no `SELECT`.
    FromFirst(usize),
    Other,
}

/// Puts `SELECT *` before each `FROM` that has no `SELECT`. The parser takes no `WHERE` or other clause after those.
fn with_select_lists(tokens: Vec<TokenWithSpan>) -> Vec<TokenWithSpan> {
    let (mut levels, mut lacking) = (vec![Progress::Start], BTreeSet::new());
    for (index, TokenWithSpan { token, .. }) in tokens.iter().enumerate() {
        let Some(progress) = levels.last_mut() else { break };
        *progress = match (*progress, keyword(token)) {
            _ if matches!(token, Token::Whitespace(_)) => continue,
            (_, word) if SET_OPERATORS.contains(&word) => Progress::Start,
            (Progress::Start, Keyword::ALL | Keyword::DISTINCT | Keyword::BY | Keyword::NAME) => continue,
            (Progress::Start, Keyword::WITH) => Progress::With,
            (Progress::Start | Progress::With, Keyword::FROM) => {
                lacking.insert(index);
                Progress::FromFirst(index)
            }
            (Progress::FromFirst(from), Keyword::SELECT) => {
                lacking.remove(&from);
                Progress::Other
            }
            (Progress::Start, _) | (_, Keyword::SELECT) => Progress::Other,
            (progress, _) => progress,
        };
        match token {
            Token::LParen => levels.push(Progress::Start),
            Token::RParen => _ = levels.pop(),
            _ => {}
        }
    }
    let mut completed = Vec::new();
    for (index, token) in tokens.into_iter().enumerate() {
        if lacking.contains(&index) {
            completed.extend([Token::make_keyword("SELECT"), Token::Mul].map(|it| TokenWithSpan::new(it, token.span)));
        }
        completed.push(token);
    }
    completed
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
