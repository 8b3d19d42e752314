//! A query's text as tokens, by the rules of DuckDB's own scanner.

use std::ops::Range;

use super::Fault;

pub const MAX_BYTES: usize = 256 << 10;
const MAX_BRACKETS: usize = 64;
const PAIRS: [&str; 6] = ["->>", "::", ":=", "->", "=>", "**"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A keyword or a name.
    Word,
    /// A word after `.`, `::` or `AS`, which is a name whatever else it can mean.
    Label,
    Quoted,
    Text,
    Number,
    Variable,
    Symbol,
}

#[derive(Clone, Debug)]
pub struct Token {
    pub kind: Kind,
    /// Without quotes, escapes or `$`.
    pub value: String,
    pub range: Range<usize>,
    /// For an opening bracket, the position of the one that closes it. For any other token, its own.
    pub last: usize,
}

impl Token {
    /// Whether it is this keyword or symbol.
    pub fn is(&self, text: &str) -> bool {
        matches!(self.kind, Kind::Word | Kind::Symbol) && self.spells(text)
    }

    /// `words` are parted by spaces.
    pub fn is_among(&self, words: &str) -> bool {
        words.split(' ').any(|word| self.is(word))
    }

    pub fn spells(&self, text: &str) -> bool {
        self.value.eq_ignore_ascii_case(text)
    }

    pub fn is_name(&self) -> bool {
        matches!(self.kind, Kind::Word | Kind::Label | Kind::Quoted)
    }

    pub fn is_opening(&self) -> bool {
        self.is_among("( [ {")
    }
}

/// DuckDB takes these for spaces too.
fn is_space(c: char) -> bool {
    c.is_ascii_whitespace()
        || matches!(
            c,
            '\u{a0}' | '\u{2000}'..='\u{200f}' | '\u{202f}' | '\u{205f}' | '\u{2060}' | '\u{3000}' | '\u{feff}'
        )
}

fn starts_word(c: char) -> bool {
    c.is_ascii_alphabetic() || c == '_' || !(c.is_ascii() || is_space(c))
}

fn length_of(text: &str, test: impl Fn(char) -> bool) -> usize {
    text.find(|c| !test(c)).unwrap_or(text.len())
}

/// The length of the space or comment that the text starts with.
fn blank(text: &str) -> Result<usize, &'static str> {
    if text.starts_with("--") {
        return Ok(length_of(text, |c| c != '\n' && c != '\r'));
    }
    if !text.starts_with("/*") {
        return Ok(length_of(text, is_space));
    }
    let (mut at, mut depth) = (2, 1);
    while depth > 0 {
        match text.as_bytes().get(at..at + 2).ok_or("this comment is never closed")? {
            b"/*" => (at, depth) = (at + 2, depth + 1),
            b"*/" => (at, depth) = (at + 2, depth - 1),
            _ => at += 1,
        }
    }
    Ok(at)
}

/// The value and length of what starts with a quote.
fn quoted(text: &str, has_escapes: bool) -> Result<(String, usize), &'static str> {
    let (bytes, mut value, mut at) = (text.as_bytes(), Vec::new(), 1);
    let (quote, open) = (bytes[0], "this quote is never closed");
    loop {
        let byte = *bytes.get(at).ok_or(open)?;
        at += 1;
        if byte == quote && bytes.get(at) != Some(&quote) {
            return Ok((String::from_utf8(value).map_err(|_| "these escapes don't make UTF-8 text")?, at));
        }
        if byte != b'\\' || !has_escapes {
            at += usize::from(byte == quote);
            value.push(byte);
            continue;
        }
        let escape = *bytes.get(at).ok_or(open)?;
        let (radix, start, most) = if escape == b'x' { (16, at + 1, 2) } else { (8, at, 3) };
        let digits = bytes[start..].iter().take(most).map_while(|it| char::from(*it).to_digit(radix));
        let (count, code) = digits.fold((0, 0), |(count, code), digit| (count + 1, code * radix + digit));
        at = if count > 0 { start + count } else { at + 1 };
        value.push(match escape {
            _ if count > 0 => code.to_le_bytes()[0],
            b'u' | b'U' => return Err("DuckDB has no \\u in text: write the character itself"),
            b'b' => 8,
            b'f' => 12,
            b'n' => b'\n',
            b'r' => b'\r',
            b't' => b'\t',
            other => other,
        });
    }
}

fn number(text: &str) -> usize {
    let digits = |at: usize| {
        let run = &text[at..at + length_of(&text[at..], |c| c.is_ascii_digit() || c == '_')];
        at + if run.starts_with('_') { 0 } else { run.trim_end_matches('_').len() }
    };
    let mut end = digits(0);
    if text[end..].starts_with('.') {
        end = digits(end + 1);
    }
    let exponent = text[end..].strip_prefix(['e', 'E']).map(|rest| rest.strip_prefix(['+', '-']).unwrap_or(rest));
    exponent
        .filter(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
        .map_or(end, |it| digits(text.len() - it.len()))
}

/// The token that the text starts with, and its length.
fn first(text: &str, start: char) -> Result<(Kind, String, usize), &'static str> {
    let plain = |kind, length: usize| Ok((kind, text[..length].to_owned(), length));
    let rest = &text[start.len_utf8()..];
    let is_part = |c: char| starts_word(c) || c.is_ascii_digit();
    match start {
        '\'' => quoted(text, false).map(|(value, length)| (Kind::Text, value, length)),
        'e' | 'E' if rest.starts_with('\'') => {
            quoted(rest, true).map(|(value, length)| (Kind::Text, value, length + 1))
        }
        '"' => match quoted(text, false)? {
            (name, _) if name.contains(char::is_control) => {
                Err("a name can't hold a line break or other control character")
            }
            (name, length) => Ok((Kind::Quoted, name, length)),
        },
        '$' => match rest.split_at(length_of(rest, is_part)) {
            (tag, after) if after.starts_with('$') => {
                let mark = &text[..tag.len() + 2];
                let (value, _) = after[1..].split_once(mark).ok_or("this quote is never closed")?;
                Ok((Kind::Text, value.to_owned(), value.len() + 2 * mark.len()))
            }
            ("", _) => Err("a variable is written as $name"),
            (name, _) => Ok((Kind::Variable, name.to_owned(), name.len() + 1)),
        },
        '?' => Err("a variable is written as $name"),
        '0'..='9' => plain(Kind::Number, number(text)),
        '.' if rest.starts_with(|c: char| c.is_ascii_digit()) => plain(Kind::Number, number(text)),
        _ if starts_word(start) => plain(Kind::Word, length_of(text, |c| is_part(c) || c == '$')),
        _ if start.is_control() => Err("a query can't hold this control character"),
        _ => plain(Kind::Symbol, PAIRS.iter().find(|pair| text.starts_with(**pair)).map_or(1, |pair| pair.len())),
    }
}

/// As many tokens as could be read, in which every bracket is closed.
pub fn read(text: &str) -> (Vec<Token>, Option<Fault>) {
    let (mut tokens, mut open) = (Vec::new(), Vec::new());
    let mut fault = fill(text, &mut tokens, &mut open).err();
    while let Some(opening) = open.pop() {
        fault = fault.or_else(|| Some(Fault::new("this bracket is never closed", tokens[opening].range.clone())));
        let last = tokens.len();
        tokens[opening].last = last;
        tokens.push(Token { kind: Kind::Symbol, value: ")".to_owned(), range: text.len()..text.len(), last });
    }
    (tokens, fault)
}

fn fill(text: &str, tokens: &mut Vec<Token>, open: &mut Vec<usize>) -> Result<(), Fault> {
    if text.len() > MAX_BYTES {
        return Err(Fault::new(format!("a query can't be longer than {} kB", MAX_BYTES >> 10), 0..0));
    }
    let (mut at, mut has_ended) = (0, false);
    while let Some(start) = text[at..].chars().next() {
        let from = at;
        let here = |message: &str| Fault::new(message, from..from + start.len_utf8());
        at += blank(&text[at..]).map_err(here)?;
        if at > from {
            continue;
        }
        let (kind, value, length) = first(&text[at..], start).map_err(here)?;
        at += length;
        let mut token = Token { kind, value, range: from..at, last: tokens.len() };
        match tokens.last_mut() {
            _ if token.is(";") => {
                has_ended = true;
                continue;
            }
            _ if has_ended => {
                return Err(Fault::new("a query is one SELECT, and a second statement starts here", from..at));
            }
            // Text goes on in the next line.
            Some(last)
                if (last.kind, kind) == (Kind::Text, Kind::Text) && text[last.range.end..from].contains('\n') =>
            {
                last.value += &token.value;
                last.range.end = at;
                continue;
            }
            Some(last) if kind == Kind::Word && last.is_among(". :: as") => token.kind = Kind::Label,
            _ => {}
        }
        if token.is_opening() {
            if open.len() == MAX_BRACKETS {
                return Err(here(&format!("a query can't have over {MAX_BRACKETS} brackets open")));
            }
            open.push(tokens.len());
        } else if token.is_among(") ] }") {
            let closes =
                |opening: &mut usize| ["()", "[]", "{}"].contains(&&*format!("{}{start}", tokens[*opening].value));
            let opening = open.pop_if(closes).ok_or_else(|| here("this bracket closes none that is open"))?;
            tokens[opening].last = token.last;
        }
        tokens.push(token);
    }
    Ok(())
}
