//! The canonical form of a value as YAML: one setting to a line, so that one change is a one-line diff.

use serde_json::Value;

/// Lists of conditions take a line each. Other lists of scalars, such as a key's columns, are short.
const LISTED_BY_LINE: &[&str] = &["filters"];
/// Each entry of these is a small map that reads best on one line.
const ONE_LINE_ENTRIES: &[&str] = &["columns", "constraints", "functions", "options", "variables"];
/// A test's rows take a line each: those under these keys, and those under each entry of `given`.
const ROWS: &[&str] = &["expect", "rejects"];
/// These keep the lines that they were typed in.
const QUERIES: &[&str] = &["sql", "changes"];

pub fn document(value: &Value) -> String {
    body(value, "", 0).into_iter().map(|line| line + "\n").collect()
}

/// The lines of a block map or list that stands under the key `parent`.
pub fn body(value: &Value, parent: &str, indent: usize) -> Vec<String> {
    match value {
        Value::Object(map) => map.iter().flat_map(|(key, value)| entry(key, value, parent, indent)).collect(),
        Value::Array(items) => items.iter().flat_map(|value| item(value, indent)).collect(),
        scalar => vec![format!("{:indent$}{}", "", inline(scalar, false))],
    }
}

pub fn entry(key: &str, value: &Value, parent: &str, indent: usize) -> Vec<String> {
    if let Some(lines) = value.as_str().filter(|_| QUERIES.contains(&key)).and_then(|text| literal(key, text, indent)) {
        return lines;
    }
    let is_block = match value {
        Value::Object(map) => !map.is_empty() && !ONE_LINE_ENTRIES.contains(&parent),
        Value::Array(items) => items.iter().any(|item| item.is_object() || LISTED_BY_LINE.contains(&key)),
        _ => false,
    };
    let lines = match value {
        _ if !is_block => return vec![one_line(key, value, indent)],
        Value::Array(rows) if ROWS.contains(&key) || parent == "given" => {
            rows.iter().map(|row| one_line_item(row, indent + 2)).collect()
        }
        _ => body(value, key, indent + 2),
    };
    [vec![format!("{:indent$}{}:", "", text(key, false))], lines].concat()
}

/// Text of several lines, line for line. `None` if YAML wouldn't read it back so.
fn literal(key: &str, text: &str, indent: usize) -> Option<Vec<String>> {
    let (lines, chomping) = text.strip_suffix('\n').map_or((text, "-"), |lines| (lines, ""));
    let is_plain = !text.contains(|c| needs_escape(c) && c != '\n' && c != '\t')
        && !lines.starts_with(char::is_whitespace)
        && lines.rsplit('\n').next().is_some_and(|last| !last.trim().is_empty());
    let line = |line: &str| if line.is_empty() { String::new() } else { format!("{:indent$}  {line}", "") };
    let head = format!("{:indent$}{key}: |{chomping}", "");
    (is_plain && text.contains('\n')).then(|| [head].into_iter().chain(lines.split('\n').map(line)).collect())
}

pub fn one_line(key: &str, value: &Value, indent: usize) -> String {
    format!("{:indent$}{}: {}", "", text(key, false), inline(value, false))
}

pub fn one_line_item(value: &Value, indent: usize) -> String {
    format!("{:indent$}- {}", "", inline(value, false))
}

pub fn item(value: &Value, indent: usize) -> Vec<String> {
    with_dash(body(value, "", indent + 2), indent)
}

/// Makes indented lines an item of a list.
pub fn with_dash(mut lines: Vec<String>, column: usize) -> Vec<String> {
    let first = lines.iter_mut().find(|line| !line.trim_start().starts_with('#') && !line.trim().is_empty());
    if let Some(line) = first.filter(|line| line.get(column..=column) == Some(" ")) {
        line.replace_range(column..=column, "-");
    }
    lines
}

pub fn inline(value: &Value, in_brackets: bool) -> String {
    let joined = |parts: Vec<String>| parts.join(", ");
    match value {
        Value::String(string) => text(string, in_brackets),
        Value::Array(items) => format!("[{}]", joined(items.iter().map(|item| inline(item, true)).collect())),
        Value::Object(map) => {
            let entries = map.iter().map(|(key, value)| format!("{}: {}", text(key, true), inline(value, true)));
            format!("{{{}}}", joined(entries.collect()))
        }
        other => other.to_string(),
    }
}

fn needs_escape(c: char) -> bool {
    c.is_control() || "\u{2028}\u{2029}\u{feff}\u{fffe}\u{ffff}".contains(c)
}

fn text(text: &str, in_brackets: bool) -> String {
    let is_syntax = text.ends_with([' ', ':'])
        || text.contains(": ")
        || text.contains(" #")
        || (in_brackets && text.contains([',', '[', ']', '{', '}', ':', '?']));
    let is_other_type =
        ["null", "true", "false"].contains(&text.to_lowercase().as_str()) || text.parse::<f64>().is_ok();
    let is_plain =
        text.starts_with(|c: char| c.is_alphanumeric() || "_$(/".contains(c)) && !is_syntax && !is_other_type;
    if text.contains(needs_escape) {
        let escaped = Value::from(text).to_string();
        escaped.chars().map(|c| if needs_escape(c) { format!("\\u{:04x}", c as u32) } else { c.into() }).collect()
    } else if is_plain {
        text.to_owned()
    } else if text.contains(['"', '\\']) {
        format!("'{}'", text.replace('\'', "''"))
    } else {
        format!("\"{text}\"")
    }
}
