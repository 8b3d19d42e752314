//! A model's compiled SQL with the names that its tables have here. Comments and layout stay.

use std::ops::Range;

use sqlparser::dialect::DuckDbDialect;
use sqlparser::keywords::{Keyword, RESERVED_FOR_TABLE_ALIAS};
use sqlparser::tokenizer::{Location, Token, Tokenizer};

use super::manifest::Node;
use crate::expr::{replace, table_text};
use crate::project::same_name;
use crate::sql::Name;

/// What the CTE of an ephemeral model has before that model's name.
const INJECTED: &str = "__dbt__cte__";

/// Without spaces and comments, each with its bytes.
pub(super) struct Tokens(Vec<(Token, Range<usize>)>);

impl Tokens {
    pub fn of(text: &str) -> Result<Self, String> {
        let tokens =
            Tokenizer::new(&DuckDbDialect, text).tokenize_with_location().map_err(|error| error.to_string())?;
        let (mut rest, mut at, mut offset) = (text.chars(), Location::new(1, 1), 0);
        let mut offset_of = |wanted: Location| {
            while at < wanted
                && let Some(c) = rest.next()
            {
                offset += c.len_utf8();
                at = if c == '\n' { Location::new(at.line + 1, 1) } else { Location::new(at.line, at.column + 1) };
            }
            offset
        };
        let tokens = tokens.into_iter().filter(|it| !matches!(it.token, Token::Whitespace(_)));
        Ok(Self(tokens.map(|it| (it.token, offset_of(it.span.start)..offset_of(it.span.end))).collect()))
    }

    fn at(&self, index: usize) -> Option<&Token> {
        self.0.get(index).map(|(token, _)| token)
    }

    fn word(&self, index: usize) -> Option<&str> {
        if let Token::Word(word) = self.at(index)? { Some(&word.value) } else { None }
    }

    fn is_keyword(&self, index: usize, keyword: Keyword) -> bool {
        matches!(self.at(index), Some(Token::Word(word)) if word.keyword == keyword)
    }

    /// The bytes inside the bracket that opens at this position.
    fn within(&self, opening: usize) -> Option<Range<usize>> {
        let (_, start) = self.0.get(opening).filter(|(token, _)| *token == Token::LParen)?;
        Some(start.end..self.0.get(self.end(opening))?.1.start)
    }

    /// For each ephemeral model that dbt has put in front, the positions of its name and of its closing bracket.
    fn injected(&self) -> Vec<Range<usize>> {
        let (mut ctes, mut at) = (Vec::new(), 1 + usize::from(self.is_keyword(1, Keyword::RECURSIVE)));
        while (self.at(at - 1) == Some(&Token::Comma) || ctes.is_empty() && self.is_keyword(0, Keyword::WITH))
            && self.word(at).is_some_and(|name| name.starts_with(INJECTED))
            && self.within(at + 2).is_some()
        {
            let end = self.end(at);
            ctes.push(at..end);
            at = end + 2;
        }
        ctes
    }

    /// The positions at which these tokens follow each other.
    pub fn find<'a>(&'a self, wanted: &'a Self) -> impl Iterator<Item = usize> + 'a {
        let is_same = |(own, other): (&(Token, _), &(Token, _))| match (&own.0, &other.0) {
            (Token::Word(own), Token::Word(other)) => same_name(&own.value, &other.value),
            (own, other) => own == other,
        };
        let windows = self.0.windows(wanted.0.len().max(1)).enumerate();
        windows.filter(move |(_, own)| !wanted.0.is_empty() && own.iter().zip(&wanted.0).all(is_same)).map(|(at, _)| at)
    }

    /// The path, if they are no more than one, alone or in a function that reads it as a datastore does anyway.
    pub fn path(&self) -> Option<&str> {
        let is_among = |token: &Token, words: &str| words.split(' ').any(|word| same_name(word, &token.to_string()));
        let is_usual = |option: &[&Token]| match option {
            [Token::Comma, name, Token::Eq, value] => {
                is_among(name, "header auto_detect union_by_name") && is_among(value, "true 1")
            }
            _ => false,
        };
        match &self.0.iter().map(|(token, _)| token).collect::<Vec<_>>()[..] {
            [Token::SingleQuotedString(path)] => Some(path),
            [reader, Token::LParen, Token::SingleQuotedString(path), options @ .., Token::RParen] => {
                let is_reader = is_among(reader, "read_csv read_csv_auto read_parquet");
                (is_reader && options.chunks(4).all(is_usual)).then_some(path)
            }
            _ => None,
        }
    }

    /// Whether a CTE would be taken for a table of this name, where `relation` stands now.
    pub fn hides(&self, name: &str, relation: &Self) -> bool {
        let is_recursive = (0..self.0.len()).any(|index| self.is_keyword(index, Keyword::RECURSIVE));
        let Some(last_use) = self.find(relation).last() else { return false };
        (1..last_use).any(|index| {
            let starts_cte = self.at(index - 1) == Some(&Token::Comma)
                || self.is_keyword(index - 1, Keyword::WITH)
                || self.is_keyword(index - 1, Keyword::RECURSIVE);
            let is_cte = starts_cte && self.word(index).is_some_and(|word| same_name(word, name));
            let has_columns = self.at(index + 1) == Some(&Token::LParen);
            // Within its own definition, the name is still the table's.
            is_cte
                && (has_columns
                    || self.is_keyword(index + 1, Keyword::AS) && (is_recursive || self.end(index) < last_use))
        })
    }

    /// Where the first bracket after this position closes.
    fn end(&self, start: usize) -> usize {
        let mut depth = 0;
        let closes = |index: &usize| {
            let token = self.at(*index);
            depth += i32::from(token == Some(&Token::LParen)) - i32::from(token == Some(&Token::RParen));
            depth == 0 && token == Some(&Token::RParen)
        };
        (start..self.0.len()).find(closes).unwrap_or(self.0.len())
    }
}

/// How compiled SQL names a node.
pub(super) fn relation(node: &Node) -> Result<Tokens, String> {
    match &node.relation_name {
        Some(name) if node.setting("materialized") != Some("ephemeral") => Tokens::of(name),
        _ => Tokens::of(&Name(&format!("{INJECTED}{}", node.alias)).to_string()),
    }
}

/// Without the ephemeral models that dbt has put in front as CTEs.
pub(super) fn own_sql(compiled: &str) -> Result<String, String> {
    let tokens = Tokens::of(compiled)?;
    let injected = tokens.injected();
    let (Some(first), Some(last)) = (injected.first(), injected.last()) else { return Ok(compiled.to_owned()) };
    // dbt adds a comma where the model has CTEs of its own, and otherwise the word `with`.
    let (start, end) =
        if tokens.at(last.end + 1) == Some(&Token::Comma) { (first.start, last.end + 1) } else { (0, last.end) };
    Ok(format!("{}{}", &compiled[..tokens.0[start].1.start], compiled[tokens.0[end].1.end..].trim_start_matches(' ')))
}

/// The query of an ephemeral model, from that of a model which reads it.
pub(super) fn injected_sql<'a>(compiled: &'a str, node: &Node) -> Option<&'a str> {
    let (tokens, name) = (Tokens::of(compiled).ok()?, format!("{INJECTED}{}", node.alias));
    let cte = tokens.injected().into_iter().find(|cte| tokens.word(cte.start) == Some(&name))?;
    compiled.get(tokens.within(cte.start + 2)?)
}

/// The query, if the statement is no more than `CREATE … AS (query)`.
pub(super) fn created_from(statement: &str) -> Option<&str> {
    let tokens = Tokens::of(statement).ok().filter(|tokens| tokens.is_keyword(0, Keyword::CREATE))?;
    let opening = (0..tokens.0.len()).find(|index| tokens.is_keyword(*index, Keyword::AS))? + 1;
    let is_last = tokens.0.iter().skip(tokens.end(opening) + 1).all(|(token, _)| *token == Token::SemiColon);
    if is_last { statement.get(tokens.within(opening)?) } else { None }
}

/// But for comments and layout.
pub(super) fn is_same_sql(one: &str, other: &str) -> bool {
    let tokens = |sql| Tokens::of(sql).map(|tokens| Vec::from_iter(tokens.0.into_iter().map(|(token, _)| token)));
    tokens(one) == tokens(other)
}

/// Each node is given with its name here, which is `model.datastore` or that of a reusable step.
pub(super) fn renamed(sql: &str, nodes: &[(&Node, &str)]) -> Result<String, String> {
    let (tokens, mut replacements) = (Tokens::of(sql)?, Vec::<(Range<usize>, String)>::new());
    for (node, source) in nodes {
        let relation = relation(node)?;
        let (whole, new) = (table_text(source), source.rsplit('.').next().unwrap_or(source));
        let length = relation.0.len();
        // Columns may be named after the last word of the table's old name, which therefore stays as its alias.
        let old = relation.word(length.saturating_sub(1)).filter(|old| length > 1 && !same_name(old, new));
        for start in tokens.find(&relation) {
            let is_named = |old: &&str| {
                (0..tokens.0.len()).any(|at| {
                    tokens.word(at).is_some_and(|word| same_name(word, old))
                        && tokens.at(at + 1) == Some(&Token::Period)
                })
            };
            let text = match (tokens.at(start + length), old.filter(is_named)) {
                (Some(Token::Period), old) => Name(old.unwrap_or(new)).to_string(),
                (Some(Token::Word(next)), _) if !ends_table(next.keyword, &next.value) => whole.clone(),
                (_, Some(old)) => format!("{whole} AS {}", Name(old)),
                (_, None) => whole.clone(),
            };
            let range = tokens.0[start].1.start..tokens.0[start + length - 1].1.end;
            // A source and a seed may be one table.
            if replacements.iter().all(|(known, _)| *known != range) {
                replacements.push((range, text));
            }
        }
    }
    Ok(replace(sql, replacements))
}

fn ends_table(keyword: Keyword, word: &str) -> bool {
    keyword != Keyword::AS && (RESERVED_FOR_TABLE_ALIAS.contains(&keyword) || same_name(word, "positional"))
}
