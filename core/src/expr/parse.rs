//! Text to a syntax tree, within the limits of size.

use std::ops::Range;

use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Location, Span, Token, TokenWithSpan, Tokenizer};

use super::dialect::Expressions;
use super::{Expression, SyntaxError, scan};

pub const MAX_BYTES: usize = 64 << 10;
/// Operators, functions and brackets within each other. A chain such as `a + b + c` counts one for each operator.
pub const MAX_DEPTH: usize = 128;
const MAX_BRACKETS: usize = 40;
/// A chain is built before its depth can be known, and must stay short enough to be dropped.
const MAX_WORDS: usize = 5_000;

pub fn parse(text: &str) -> Result<Expression, SyntaxError> {
    let source = Source::new(text);
    if text.len() > MAX_BYTES {
        return Err(source.whole(format!("an expression can't be longer than {} kB", MAX_BYTES >> 10)));
    }
    let tokens = tokens(&source, false)?;
    let quoted = tokens.iter().filter(|token| holds_quote(&token.token)).map(|token| token.span).collect();
    let mut parser = Parser::new(&Expressions).with_recursion_limit(MAX_DEPTH).with_tokens_with_locations(tokens);
    let tree = parser.parse_expr().map_err(|error| source.reworded_for_display(error))?;
    let rest = parser.peek_token();
    if rest.token != Token::EOF {
        return Err(source.error(rest.span, format!("the expression should end before `{}`", rest.token)));
    }
    scan::scan(tree, &source, quoted)
}

fn holds_quote(token: &Token) -> bool {
    match token {
        Token::SingleQuotedString(text) => text.contains('\''),
        Token::Word(word) => word.value.contains('"'),
        _ => false,
    }
}

pub(super) fn tokens(source: &Source, is_query: bool) -> Result<Vec<TokenWithSpan>, SyntaxError> {
    let mut tokens = Vec::new();
    if let Err(error) = Tokenizer::new(&Expressions, source.text).tokenize_with_location_into_buf(&mut tokens) {
        let start = tokens.last().map_or(0, |last| source.offset(last.span.end));
        let unread = source.text[start..].trim_start_matches(|prefix: char| prefix.is_ascii_alphabetic());
        let is_open = ["'", "\"", "$", "/*"].iter().any(|opening| unread.starts_with(opening));
        let message = if is_open { "this quote or comment is never closed".to_owned() } else { error.message };
        return Err(SyntaxError { message, range: start..source.text.len() });
    }
    tokens.retain(|token| !matches!(token.token, Token::Whitespace(_)));
    let (mut words, mut brackets) = (0, 0_usize);
    for index in 0..tokens.len() {
        let is = |at: Option<usize>, wanted: Token| at.and_then(|at| tokens.get(at)).is_some_and(|t| t.token == wanted);
        let is_name = is(index.checked_sub(1), Token::Period) || is(Some(index + 1), Token::Period);
        let TokenWithSpan { token, span } = &mut tokens[index];
        match token {
            Token::EscapedStringLiteral(text) => *token = Token::SingleQuotedString(std::mem::take(text)),
            Token::DollarQuotedString(text) => *token = Token::SingleQuotedString(std::mem::take(&mut text.value)),
            // `order.date` names a column, whatever else those words can mean.
            Token::Word(word) if is_name => word.keyword = Keyword::NoKeyword,
            Token::Word(word) if word.keyword == Keyword::SELECT && !is_query => return Err(source.subquery(*span)),
            Token::LParen | Token::LBracket | Token::LBrace => brackets += 1,
            Token::RParen | Token::RBracket | Token::RBrace => brackets = brackets.saturating_sub(1),
            _ => {}
        }
        words += usize::from(!matches!(token, Token::Comma | Token::Number(..) | Token::SingleQuotedString(_)));
        if brackets > MAX_BRACKETS {
            return Err(source.error(*span, format!("an expression can't have over {MAX_BRACKETS} brackets open")));
        }
    }
    match words {
        _ if tokens.is_empty() => Err(source.whole("the expression is empty")),
        0..=MAX_WORDS => Ok(tokens),
        _ => Err(source.whole(format!("an expression can't have over {MAX_WORDS} names and operators"))),
    }
}

/// The text of an expression, which turns lines and columns into bytes.
pub struct Source<'a> {
    pub text: &'a str,
}

impl<'a> Source<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        Self { text }
    }

    fn offset(&self, at: Location) -> usize {
        let count = |n: u64| usize::try_from(n.saturating_sub(1)).unwrap_or(usize::MAX);
        let line: usize = self.text.split_inclusive('\n').take(count(at.line)).map(str::len).sum();
        self.text[line..].char_indices().nth(count(at.column)).map_or(self.text.len(), |(offset, _)| line + offset)
    }

    pub fn range(&self, span: Span) -> Range<usize> {
        self.offset(span.start)..self.offset(span.end)
    }

    pub fn error(&self, span: Span, message: impl Into<String>) -> SyntaxError {
        SyntaxError { message: message.into(), range: self.range(span) }
    }

    pub fn whole(&self, message: impl Into<String>) -> SyntaxError {
        SyntaxError { message: message.into(), range: 0..self.text.len() }
    }

    pub fn too_deep(&self) -> SyntaxError {
        self.whole(format!("an expression can't be nested more than {MAX_DEPTH} deep"))
    }

    pub fn subquery(&self, span: Span) -> SyntaxError {
        self.error(span, "an expression can't hold a subquery: add the table as a source and join it")
    }

    /// The parser gives only a sentence, with the place at its end.
    fn reworded_for_display(&self, error: ParserError) -> SyntaxError {
        let (ParserError::ParserError(message) | ParserError::TokenizerError(message)) = error else {
            return self.too_deep();
        };
        let (message, location) = message.rsplit_once(" at Line: ").unwrap_or((&message, ""));
        let location =
            location.split_once(", Column: ").and_then(|(l, c)| Some(Location::new(l.parse().ok()?, c.parse().ok()?)));
        let last = self.text.trim_end().char_indices().next_back().map_or(0, |(offset, _)| offset);
        let start = location.map_or(last, |location| self.offset(location));
        let length = self.text[start..].find(char::is_whitespace).unwrap_or(self.text.len() - start);
        let message = match message.strip_prefix("Expected: ").and_then(|rest| rest.rsplit_once(", found: ")) {
            Some((expected, "EOF")) => format!("the expression ends too soon: expected {expected}"),
            Some((expected, found)) => format!("expected {expected}, found `{found}`"),
            None => message.to_owned(),
        };
        SyntaxError { message, range: start..start + length }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_never_closed_is_marked_from_its_opening() {
        for open in ["'x", "E'x", "\"x", "$$x", "/* x"] {
            let error = parse(&format!("'é' ||\n{open}")).unwrap_err();
            assert_eq!(
                (error.message.as_str(), error.range.start),
                ("this quote or comment is never closed", 8),
                "{open}"
            );
        }
        assert_eq!(parse("1__0").unwrap_err().message, "Unexpected character '_'");
    }
}
