//! The syntax of a case.
//!
//! ```text
//! ## text               a comment
//! --- PATH              write the lines that follow to PATH
//! --- PATH (removed)    delete PATH
//! $ [NAME=VALUE] ARGS   run starwright; it must exit 0 unless a ! line follows. `query` prints CSV unless told otherwise
//! ! N                   the exit status, or `any` for 0, 1 or 2
//! | line                standard output is exactly these lines
//! ? text                the output or the error holds this text, in any letter case
//! ~ text                neither holds this text
//! = STEP name=value     fields of that interface's step in the --json output
//! ```

use std::ops::RangeInclusive;
use std::path::{Component, Path};

/// Success, failure and wrong usage. A panic or a signal is none of them.
const ORDERLY_EXITS: RangeInclusive<i32> = 0..=2;

pub struct Block<'a> {
    pub line_number: usize,
    pub head: &'a str,
    pub action: Action<'a>,
}

pub enum Action<'a> {
    Write { path: &'a str, lines: Vec<&'a str> },
    Remove { path: &'a str },
    Call(Call<'a>),
}

#[derive(Default)]
pub struct Call<'a> {
    pub env: Vec<(String, String)>,
    pub args: Vec<String>,
    pub exits: Option<RangeInclusive<i32>>,
    pub rows: Vec<&'a str>,
    pub present: Vec<&'a str>,
    pub absent: Vec<&'a str>,
    pub fields: Vec<Field<'a>>,
}

pub struct Field<'a> {
    pub step: &'a str,
    pub name: &'a str,
    pub value: &'a str,
}

pub fn parse(script: &str) -> Result<Vec<Block<'_>>, String> {
    let mut blocks = Vec::new();
    for (line_number, line) in (1..).zip(script.lines()) {
        add_line(&mut blocks, line_number, line).map_err(|why| format!("line {line_number}: {line}\n{why}"))?;
    }
    if !blocks.iter().any(|block| matches!(block.action, Action::Call(_))) {
        return Err("the case has no command".into());
    }
    Ok(blocks)
}

fn add_line<'a>(blocks: &mut Vec<Block<'a>>, line_number: usize, line: &'a str) -> Result<(), String> {
    if let Some(head) = line.strip_prefix("--- ") {
        blocks.push(Block { line_number, head: line, action: file_action(head)? });
    } else if let Some(command) = line.strip_prefix("$ ") {
        blocks.push(Block { line_number, head: line, action: Action::Call(Call::new(command)?) });
    } else if !line.starts_with("##") {
        match blocks.last_mut().map(|block| &mut block.action) {
            Some(Action::Write { lines, .. }) => lines.push(line),
            _ if line.trim().is_empty() => {}
            Some(Action::Call(call)) => call.add_expectation(line)?,
            Some(Action::Remove { .. }) | None => return Err("expected `--- `, `$ ` or `##` here".into()),
        }
    }
    Ok(())
}

fn file_action(head: &str) -> Result<Action<'_>, String> {
    if head.contains(" < ") {
        return Err("`<` is not supported: write the file's lines in the case".into());
    }
    if head.is_empty() || !Path::new(head).components().all(|it| matches!(it, Component::Normal(_) | Component::CurDir))
    {
        return Err("expected a path inside the project".into());
    }
    Ok(match head.strip_suffix(" (removed)") {
        Some(path) => Action::Remove { path },
        None => Action::Write { path: head, lines: Vec::new() },
    })
}

impl<'a> Call<'a> {
    fn new(command: &str) -> Result<Self, String> {
        let words = words(command).ok_or("a quote or a backslash is left open")?;
        let env: Vec<_> = words.iter().map_while(|word| variable(word)).collect();
        let mut args = words[env.len()..].to_vec();
        let has_format = args.iter().any(|arg| arg == "--format" || arg.starts_with("--format="));
        if args.first().ok_or("expected a command")? == "query" && !has_format {
            args.extend(["--format".into(), "csv".into()]);
        }
        Ok(Self { env, args, ..Self::default() })
    }

    fn add_expectation(&mut self, line: &'a str) -> Result<(), String> {
        match line.split_once(' ').unwrap_or((line, "")) {
            ("|", row) => self.rows.push(row),
            ("!" | "?" | "~" | "=", "") => return Err("expected something after the mark".into()),
            ("!", _) if self.exits.is_some() => return Err("the command already has an exit status".into()),
            ("!", "any") => self.exits = Some(ORDERLY_EXITS),
            ("!", status) => {
                let status = status.parse().map_err(|_| "expected a number or `any`")?;
                self.exits = Some(status..=status);
            }
            ("?", text) => self.present.push(text),
            ("~", text) => self.absent.push(text),
            ("=", text) => self.fields.extend(fields(text).ok_or("expected `= STEP name=value`")?),
            _ => return Err("expected `!`, `|`, `?`, `~` or `=`, and then a space".into()),
        }
        Ok(())
    }
}

fn variable(word: &str) -> Option<(String, String)> {
    let (name, value) = word.split_once('=')?;
    let is_name = !name.is_empty() && name.chars().all(|it| it.is_ascii_uppercase() || it == '_');
    is_name.then(|| (name.to_owned(), value.to_owned()))
}

fn fields(text: &str) -> Option<Vec<Field<'_>>> {
    let (step, fields) = text.trim().split_once(char::is_whitespace)?;
    fields.split_whitespace().map(|it| it.split_once('=').map(|(name, value)| Field { step, name, value })).collect()
}

/// Splits as a shell does, except that `#` starts no comment and `$` is nothing special.
fn words(command: &str) -> Option<Vec<String>> {
    let mut words = Vec::new();
    let mut word: Option<String> = None;
    let mut quote = None;
    let mut letters = command.chars().peekable();
    while let Some(letter) = letters.next() {
        if quote.is_none() && letter.is_ascii_whitespace() {
            words.extend(word.take());
            continue;
        }
        let word = word.get_or_insert_default();
        match (quote, letter) {
            (None, '"' | '\'') => quote = Some(letter),
            (Some(open), _) if open == letter => quote = None,
            (None, '\\') => word.push(letters.next()?),
            (Some('"'), '\\') => word.push(letters.next_if(|next| matches!(next, '"' | '\\')).unwrap_or(letter)),
            _ => word.push(letter),
        }
    }
    words.extend(word);
    quote.is_none().then_some(words)
}
