//! Oracle's regular expressions, where DuckDB's can mean the same.

use super::functions::constant;
use super::translator::Translator;
use super::value::{Type, Value};
use super::{Outcome, convert};
use crate::sql::Text;

const MAX_GROUP_DEPTH: usize = 32;
const MAX_REPEATS: u32 = 1_000;
/// Each class, and what it is among brackets. Oracle's hold the letters of every language.
const CLASSES: [(&str, &str); 11] = [
    ("alpha", r"\pL"),
    ("upper", r"\p{Lu}"),
    ("lower", r"\p{Ll}"),
    ("alnum", r"\pL0-9"),
    ("digit", "0-9"),
    ("xdigit", "[:xdigit:]"),
    ("space", "[:space:]"),
    ("blank", "[:blank:]"),
    ("punct", "[:punct:]"),
    ("cntrl", "[:cntrl:]"),
    ("print", "[:print:]"),
];
const CLASSES_OF_ASCII: [&str; 5] = ["space", "blank", "punct", "cntrl", "print"];

#[derive(Default)]
struct Pattern {
    text: String,
    /// The engines go on in different ways after an empty match.
    may_match_nothing: bool,
    /// Whether it asks where the text or a line starts.
    has_start: bool,
    /// Whether it can match only at the start of the text.
    is_anchored: bool,
}

struct Reader<'a, 't> {
    translator: &'a mut Translator<'t>,
    rest: &'a str,
    pattern: Pattern,
}

impl Reader<'_, '_> {
    fn next(&mut self) -> Option<char> {
        let first = self.rest.chars().next()?;
        self.rest = &self.rest[first.len_utf8()..];
        Some(first)
    }

    /// Copies the sign if it comes next.
    fn takes(&mut self, sign: char) -> bool {
        let is_next = self.rest.starts_with(sign);
        if is_next {
            self.pattern.text.extend(self.rest.chars().next());
            self.next();
        }
        is_next
    }

    /// Each of these methods says whether what it read can match empty text.
    fn alternatives(&mut self, depth: usize) -> Result<bool, &'static str> {
        let mut any_is_empty = false;
        loop {
            let mut is_empty = true;
            while !self.rest.is_empty() && !self.rest.starts_with(['|', ')']) {
                is_empty &= self.atom(depth)? | self.repetition()?;
            }
            any_is_empty |= is_empty;
            if !self.takes('|') {
                return Ok(any_is_empty);
            }
            self.pattern.is_anchored &= depth > 0;
        }
    }

    fn atom(&mut self, depth: usize) -> Result<bool, &'static str> {
        if self.takes('(') {
            let is_empty =
                if depth < MAX_GROUP_DEPTH { self.alternatives(depth + 1)? } else { return Err("is too deep") };
            return if self.takes(')') { Ok(is_empty) } else { Err("has a bracket that is never closed") };
        }
        if self.takes('[') {
            return self.set().map(|()| false);
        }
        let (text, is_empty) = match self.next().unwrap_or_default() {
            '*' | '+' | '?' | '{' => return Err("repeats nothing, or has a form of Perl's"),
            sign @ ('^' | '$') => (sign.to_string(), true),
            '\\' => match self.next().ok_or("ends in a backslash")? {
                '1'..='9' => return Err("refers back to a group"),
                'w' => (r"[\pL0-9_]".to_owned(), false),
                'W' => (r"[^\pL0-9_]".to_owned(), false),
                letter @ ('d' | 'D' | 's' | 'S' | 'A' | 'z') => (format!("\\{letter}"), matches!(letter, 'A' | 'z')),
                sign if sign.is_ascii_punctuation() => (format!("\\{sign}"), false),
                ' ' => (" ".to_owned(), false),
                _ => return Err("has a backslash before a letter that Oracle gives no meaning, or another"),
            },
            other => (other.to_string(), false),
        };
        self.pattern.has_start |= text == "^" || text == r"\A";
        self.pattern.text += &text;
        Ok(is_empty)
    }

    fn repetition(&mut self) -> Result<bool, &'static str> {
        let is_optional = if self.takes('*') || self.takes('?') {
            true
        } else if self.takes('+') {
            false
        } else if self.takes('{') {
            let (counts, rest) = self.rest.split_once('}').ok_or("has a brace that is never closed")?;
            let (least, most) = counts.split_once(',').unwrap_or((counts, ""));
            let count = |text: &str| text.parse::<u32>().ok().filter(|it| *it <= MAX_REPEATS);
            let least = count(least).filter(|_| most.is_empty() || count(most).is_some());
            self.pattern.text += &format!("{counts}}}");
            self.rest = rest;
            least.ok_or("has braces without counts up to 1000")? == 0
        } else {
            return Ok(false);
        };
        self.takes('?');
        Ok(is_optional)
    }

    /// Among Oracle's brackets, a backslash is itself.
    fn set(&mut self) -> Result<(), &'static str> {
        self.takes('^');
        let mut is_first = true;
        while is_first || !self.takes(']') {
            is_first = false;
            if let Some((name, rest)) = self.rest.strip_prefix("[:").and_then(|it| it.split_once(":]")) {
                let (_, class) = CLASSES.iter().find(|(own, _)| *own == name).ok_or("has a class that DuckDB lacks")?;
                if CLASSES_OF_ASCII.contains(&name) {
                    self.translator.assume(format!("`[:{name}:]` holds only characters of ASCII."));
                }
                self.pattern.text += class;
                self.rest = rest;
                continue;
            }
            if self.rest.starts_with("[.") || self.rest.starts_with("[=") {
                return Err("has a collating element or an equivalence class");
            }
            let character = self.next().ok_or("has a bracket that is never closed")?;
            if ['\\', '[', ']'].contains(&character) {
                self.pattern.text.push('\\');
            }
            self.pattern.text.push(character);
        }
        Ok(())
    }
}

fn pattern(translator: &mut Translator, written: &Value, flags: Option<&Value>) -> Outcome<Pattern> {
    let written = constant(written, "a regular expression")?;
    let flags =
        flags.filter(|it| it.value_type != Type::Null).map_or(Ok(""), |it| constant(it, "a match parameter"))?;
    if let Some(flag) = flags.chars().find(|it| !"icnm".contains(*it)) {
        return Err(format!("the match parameter `{flag}` has no translation"));
    }
    let ignores_case = flags.chars().rfind(|it| "ic".contains(*it)) == Some('i');
    let modes = [(ignores_case, 'i'), (flags.contains('n'), 's'), (flags.contains('m'), 'm')];
    let modes: String = modes.into_iter().filter(|(is_on, _)| *is_on).map(|(_, mode)| mode).collect();
    let text = if modes.is_empty() { modes } else { format!("(?{modes})") };
    let is_anchored = written.starts_with('^') && !flags.contains('m');
    let mut reader = Reader { translator, rest: written, pattern: Pattern { text, is_anchored, ..Pattern::default() } };
    match reader.alternatives(0) {
        Ok(may_match_nothing) if reader.rest.is_empty() => Ok(Pattern { may_match_nothing, ..reader.pattern }),
        outcome => Err(format!("the regular expression '{written}' {}", outcome.err().unwrap_or("closes no bracket"))),
    }
}

fn check_matches(pattern: &Pattern) -> Outcome<()> {
    if pattern.may_match_nothing {
        return Err(
            "the regular expression can match empty text, after which the two engines go on differently".to_owned()
        );
    }
    Ok(())
}

/// A position, an occurrence or a group, which is `default` if it isn't given.
fn count_at(values: &[Value], index: usize, default: i32) -> Outcome<i32> {
    let Some(value) = values.get(index) else { return Ok(default) };
    let reason =
        || format!("`{value}` must be a whole number, not below 0, for its regular expression to be translated");
    value.as_integer().filter(|it| *it >= 0).ok_or_else(reason)
}

/// The text from the position that is the third argument.
fn searched(translator: &mut Translator, values: &[Value], pattern: &Pattern) -> Outcome {
    let text = convert::text(translator, values[0].clone())?;
    match count_at(values, 2, 1)? {
        1 => Ok(text),
        start @ 2.. if !pattern.has_start => Ok(Value::atom(Type::Text, format!("substr({text}, {start})"))),
        _ => Err("a regular expression with `^` has a translation only from position 1".to_owned()),
    }
}

pub fn like(translator: &mut Translator, values: &[Value]) -> Outcome {
    let pattern = pattern(translator, &values[1], values.get(2))?;
    let text = convert::text(translator, values[0].clone())?;
    Ok(Value::atom(Type::Condition, format!("regexp_matches({text}, {})", Text(&pattern.text))))
}

pub fn replace(translator: &mut Translator, values: &[Value]) -> Outcome {
    let pattern = pattern(translator, &values[1], values.get(5))?;
    let with =
        values.get(2).filter(|it| it.value_type != Type::Null).map_or(Ok(""), |it| constant(it, "a replacement"))?;
    let mut escaped = with.split(r"\\").flat_map(|it| it.split('\\').skip(1));
    if escaped.any(|it| !it.starts_with(|c| ('1'..='9').contains(&c))) {
        return Err(format!("the replacement '{with}' has a backslash that names no group"));
    }
    let options = match (count_at(values, 3, 1)?, count_at(values, 4, 0)?) {
        (1, 1) => "",
        (1, 0) if pattern.is_anchored => "",
        (1, 0) if with.is_empty() => ", 'g'",
        (1, 0) => check_matches(&pattern).map(|()| ", 'g'")?,
        _ => {
            return Err(
                "`REGEXP_REPLACE` has a translation only for the first match or all, from position 1".to_owned()
            );
        }
    };
    let text = convert::text(translator, values[0].clone())?;
    let call = format!("regexp_replace({text}, {}, {}{options})", Text(&pattern.text), Text(with));
    Ok(Value::atom(Type::Text, call).or_empty())
}

pub fn substr(translator: &mut Translator, values: &[Value]) -> Outcome {
    let pattern = pattern(translator, &values[1], values.get(4))?;
    let text = searched(translator, values, &pattern)?;
    let group =
        values.get(5).map(|_| count_at(values, 5, 0).map(|it| format!(", {it}"))).transpose()?.unwrap_or_default();
    let nth = convert::integer(translator, values.get(3).cloned().unwrap_or(Value::integer(1)))?;
    let arguments = format!("{text}, {}{group}", Text(&pattern.text));
    let call = match nth.as_integer() {
        Some(1) => format!("regexp_extract({arguments})"),
        _ => check_matches(&pattern).map(|()| format!("regexp_extract_all({arguments})[{nth}]"))?,
    };
    Ok(Value::atom(Type::Text, call).or_empty())
}

pub fn count(translator: &mut Translator, values: &[Value]) -> Outcome {
    let pattern = pattern(translator, &values[1], values.get(3))?;
    check_matches(&pattern)?;
    let text = searched(translator, values, &pattern)?;
    Ok(Value::atom(Type::Integer, format!("len(regexp_extract_all({text}, {}))", Text(&pattern.text))))
}

pub fn instr(translator: &mut Translator, values: &[Value]) -> Outcome {
    let pattern = pattern(translator, &values[1], None)?.text;
    let before = format!("^((?s:.*?))(?:{pattern})");
    Ok(convert::text(translator, values[0].clone())?.shared(|text| {
        let position = format!("length(regexp_extract({text}, {}, 1)) + 1", Text(&before));
        Value::atom(Type::Integer, format!("if(NOT regexp_matches({text}, {}), 0, {position})", Text(&pattern)))
    }))
}
