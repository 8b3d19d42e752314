//! From ODI's text to a syntax tree: its variables, sequences and user functions, and what the parser lacks of Oracle's grammar.

use sqlparser::ast::Expr;
use sqlparser::dialect::{Dialect, Precedence};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Token, Tokenizer};

use super::{Outcome, Scope};
use crate::expr::{MAX_DEPTH, each_child};
use crate::project::same_name;
use crate::words::plural;

const MAX_BYTES: usize = 64 << 10;
/// A chain of operators is built before its depth can be known, and must stay short enough to be dropped.
const MAX_TOKENS: usize = 8_000;
const MAX_NESTED_FUNCTIONS: usize = 16;

/// `KEEP (DENSE_RANK FIRST ORDER BY a)` is parsed as `WITHIN GROUP (ORDER BY ?first, a)`.
pub const KEEP_FIRST: &str = "?first";
pub const KEEP_LAST: &str = "?last";

#[derive(Debug)]
struct Oracle;

impl Dialect for Oracle {
    fn is_identifier_start(&self, c: char) -> bool {
        c.is_alphabetic() || c == '_'
    }

    fn is_identifier_part(&self, c: char) -> bool {
        c.is_alphanumeric() || ['_', '$', '#'].contains(&c)
    }

    fn is_delimited_identifier_start(&self, c: char) -> bool {
        c == '"'
    }

    fn get_next_precedence(&self, parser: &Parser) -> Option<Result<u8, ParserError>> {
        (parser.peek_token_ref().token == Token::StringConcat).then(|| Ok(self.prec_value(Precedence::PlusMinus)))
    }

    fn supports_quote_delimited_string(&self) -> bool {
        true
    }

    fn supports_window_function_null_treatment_arg(&self) -> bool {
        true
    }

    /// This admits `TRIM(LEADING FROM a)`.
    fn supports_comma_separated_trim(&self) -> bool {
        true
    }
}

fn is_word(token: &Token, wanted: &str) -> bool {
    matches!(token, Token::Word(word) if word.quote_style.is_none() && word.value.eq_ignore_ascii_case(wanted))
}

fn plain_tokens(text: &str) -> Outcome<Vec<Token>> {
    if text.len() > MAX_BYTES {
        return Err(format!("it is longer than {} kB", MAX_BYTES >> 10));
    }
    let mut tokens = Tokenizer::new(&Oracle, text).tokenize().map_err(|error| unreadable(&error.message))?;
    tokens.retain(|token| !matches!(token, Token::Whitespace(_)));
    Ok(tokens)
}

fn unreadable(message: &str) -> String {
    format!("it can't be read as Oracle's SQL ({message})")
}

/// A variable becomes the placeholder `#NAME` or `:NAME`, and a user function's parameter `$NAME`.
fn tokens(text: &str) -> Outcome<Vec<Token>> {
    let tags = [("<%", "%>"), ("<?", "?>"), ("<@", "@>"), ("<$", "$>")];
    let has = |open: &str, close: &str| text.split_once(open).is_some_and(|(_, rest)| rest.contains(close));
    if let Some((open, close)) = tags.iter().find(|(open, close)| has(open, close)) {
        return Err(format!("`{open}…{close}` is Java that ODI runs to write the SQL"));
    }
    let all = plain_tokens(text)?;
    let (mut rest, mut tokens) = (&all[..], Vec::new());
    while let Some(first) = rest.first() {
        let (token, length) = match rest {
            [Token::Sharp | Token::Colon, Token::Word(project), Token::Period, Token::Word(name), ..] => {
                (Token::Placeholder(format!("{first}{}.{}", project.value, name.value)), 4)
            }
            [Token::Sharp | Token::Colon, Token::Word(name), ..] => {
                (Token::Placeholder(format!("{first}{}", name.value)), 2)
            }
            [Token::Placeholder(mark), Token::LParen, Token::Word(name), Token::RParen, ..] if mark == "$" => {
                (Token::Placeholder(format!("${}", name.value)), 4)
            }
            [Token::SingleQuotedString(text), ..] if text.contains("$(") => {
                return Err("a user function's parameter stands inside quotes".to_owned());
            }
            [Token::LParen, Token::Plus, Token::RParen, ..] => {
                return Err("`(+)` makes an outer join, which a condition can't do here".to_owned());
            }
            [word, ..] if is_word(word, "SELECT") => return Err("it has a subquery".to_owned()),
            [Token::Caret, Token::Eq, ..] | [Token::Lt, Token::Gt, ..] => (Token::Neq, 2),
            [Token::Lt, Token::Eq, ..] => (Token::LtEq, 2),
            [Token::Gt, Token::Eq, ..] => (Token::GtEq, 2),
            [keep, Token::LParen, rank, end, _, _, ..] if is_word(keep, "KEEP") && is_word(rank, "DENSE_RANK") => {
                tokens.extend(plain_tokens("WITHIN GROUP (ORDER BY")?);
                tokens.push(Token::Placeholder(if is_word(end, "LAST") { KEEP_LAST } else { KEEP_FIRST }.to_owned()));
                (Token::Comma, 6)
            }
            // `ORDER.DATE` names a column, whatever else those words can mean.
            [Token::Word(word), after @ ..]
                if after.first() == Some(&Token::Period) || tokens.last() == Some(&Token::Period) =>
            {
                (Token::Word(sqlparser::tokenizer::Word { keyword: Keyword::NoKeyword, ..word.clone() }), 1)
            }
            _ => (first.clone(), 1),
        };
        tokens.push(token);
        rest = &rest[length..];
    }
    Ok(tokens)
}

fn parse(tokens: Vec<Token>) -> Outcome<Expr> {
    match tokens.len() {
        0 => return Err("it is empty".to_owned()),
        1..=MAX_TOKENS => {}
        _ => return Err(too_long()),
    }
    let mut parser = Parser::new(&Oracle).with_recursion_limit(MAX_DEPTH).with_tokens(tokens);
    let tree = parser.parse_expr().map_err(|error| match error {
        ParserError::ParserError(message) | ParserError::TokenizerError(message) => unreadable(&message),
        ParserError::RecursionLimitExceeded => too_deep(),
    })?;
    match parser.peek_token().token {
        Token::EOF => Ok(tree),
        rest => Err(unreadable(&format!("the expression should end before `{rest}`"))),
    }
}

fn too_long() -> String {
    format!("with its user functions written out, it has over {MAX_TOKENS} words and signs")
}

pub fn too_deep() -> String {
    format!("it is nested more than {MAX_DEPTH} deep")
}

pub fn tree(text: &str) -> Outcome<Expr> {
    parse(tokens(text)?)
}

/// The tree with its calls of user functions, and the one with those written out.
///
/// ODI pastes a function's text without brackets, so with `$(a) + 1` for `next`, `next(2) * 3` is 5. The first tree is
/// `None` where that matters, and where there are no calls.
pub fn readings(text: &str, scope: &dyn Scope) -> Outcome<[Option<Expr>; 2]> {
    let tokens = tokens(text)?;
    let pasted = written_out(&tokens, scope, false, 0)?;
    if pasted == tokens {
        return Ok([None, Some(parse(pasted)?)]);
    }
    let mut pasted = parse(pasted)?;
    let mut bracketed = written_out(&tokens, scope, true, 0).and_then(parse);
    let is_same = bracketed
        .as_mut()
        .is_ok_and(|it| unbracket(it, 0).is_ok() && unbracket(&mut pasted, 0).is_ok() && *it == pasted);
    Ok([if is_same { parse(tokens).ok() } else { None }, Some(pasted)])
}

/// Refuses the body of a user function unless each call in it means what a call of a function would.
pub fn check_calls(body: &str, scope: &dyn Scope) -> Outcome<()> {
    match readings(body, scope)? {
        [None, Some(pasted)] if tree(body).ok().as_ref() != Some(&pasted) => {
            Err("it calls a user function whose text ODI pastes without the brackets that it would need".to_owned())
        }
        _ => Ok(()),
    }
}

fn unbracket(expr: &mut Expr, depth: usize) -> Result<(), ()> {
    while let Expr::Nested(inner) = expr {
        *expr = std::mem::replace(inner, Expr::Tuple(Vec::new()));
    }
    if depth > MAX_DEPTH { Err(()) } else { each_child(expr, |child| unbracket(child, depth + 1)) }
}

fn written_out(tokens: &[Token], scope: &dyn Scope, has_brackets: bool, depth: usize) -> Outcome<Vec<Token>> {
    let paste = |into: &mut Vec<Token>, part: &[Token]| {
        into.extend(has_brackets.then_some(Token::LParen));
        into.extend_from_slice(part);
        into.extend(has_brackets.then_some(Token::RParen));
        if into.len() > MAX_TOKENS { Err(too_long()) } else { Ok(()) }
    };
    let (mut rest, mut all) = (tokens, Vec::new());
    while let [first, after @ ..] = rest {
        let function = match (first, after.first()) {
            (Token::Word(name), Some(Token::LParen)) if all.last() != Some(&Token::Period) => {
                scope.function(&name.value)
            }
            _ => None,
        };
        let Some(function) = function else {
            all.push(first.clone());
            rest = after;
            continue;
        };
        if depth == MAX_NESTED_FUNCTIONS {
            return Err(format!("user functions call each other more than {MAX_NESTED_FUNCTIONS} deep"));
        }
        let (given, length) = arguments(after).ok_or_else(|| unreadable("a bracket is never closed"))?;
        if given.len() != function.parameters.len() {
            let wanted = plural(function.parameters.len(), "argument");
            return Err(format!("`{first}` takes {wanted}, and is given {}", given.len()));
        }
        let given = given.iter().map(|it| written_out(it, scope, has_brackets, depth + 1));
        let given = given.collect::<Outcome<Vec<_>>>()?;
        let body =
            self::tokens(&function.body).map_err(|reason| format!("in the user function `{first}`, {reason}"))?;
        let mut filled = Vec::new();
        for token in written_out(&body, scope, has_brackets, depth + 1)? {
            let parameter = if let Token::Placeholder(mark) = &token { mark.strip_prefix('$') } else { None };
            match parameter.and_then(|name| function.parameters.iter().position(|own| same_name(own, name))) {
                Some(position) => paste(&mut filled, &given[position])?,
                None => filled.push(token),
            }
        }
        paste(&mut all, &filled)?;
        rest = &after[length..];
    }
    Ok(all)
}

/// What is between the commas of the brackets that the tokens start with, and the number of tokens with those brackets.
fn arguments(tokens: &[Token]) -> Option<(Vec<&[Token]>, usize)> {
    let (mut arguments, mut start, mut depth) = (Vec::new(), 1, 0);
    for (at, token) in tokens.iter().enumerate() {
        depth += i32::from(*token == Token::LParen) - i32::from(*token == Token::RParen);
        if (depth == 1 && *token == Token::Comma) || (depth == 0 && at > 1) {
            arguments.push(&tokens[start..at]);
            start = at + 1;
        }
        if depth == 0 {
            return Some((arguments, at + 1));
        }
    }
    None
}

/// The name of the sequence, if the whole text is its next value.
pub fn sequence(text: &str) -> Option<String> {
    // In `<%=odiRef.getObjectName("L", "NAME", "D")%>`, the name follows the location, which may be left out with the last.
    if let Some((code, rest)) = text.trim().strip_prefix("<%=").and_then(|it| it.split_once("%>")) {
        let is_next = code.contains("getObjectName") && rest.trim().eq_ignore_ascii_case(".nextval");
        let quoted: Vec<&str> = code.split('"').skip(1).step_by(2).collect();
        return quoted.get(usize::from(quoted.len() > 2)).filter(|_| is_next).map(|name| (*name).to_owned());
    }
    let mut tree = tree(text).ok()?;
    unbracket(&mut tree, 0).ok()?;
    match tree {
        Expr::CompoundIdentifier(parts) => match &parts[..] {
            [.., name, last] if last.value.eq_ignore_ascii_case("nextval") => Some(name.value.clone()),
            _ => None,
        },
        Expr::Value(value) => {
            let sqlparser::ast::Value::Placeholder(mark) = value.value else { return None };
            let name = mark.rsplit(['.', '#', ':']).next()?;
            let (name, ending) = name.rsplit_once('_')?;
            ending.eq_ignore_ascii_case("nextval").then(|| name.to_owned())
        }
        _ => None,
    }
}
