//! What mends an error, as data.
//!
//! A message is written in the terminal's words, which are flags and YAML keys. It comes with a [`Fix`] for each
//! [`Control`] that it names, and [`reworded`] gives it in the designer's words.

mod controls;

use serde::{Deserialize, Serialize};

pub use controls::Control;

/// A setting to change.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Fix {
    pub control: Control,
    /// The file of the object that has the setting or, for one of a target's, that of its interface.
    pub file: Option<String>,
}

impl From<Control> for Fix {
    fn from(control: Control) -> Self {
        Self { control, file: None }
    }
}

/// Where the designer has a control.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Home {
    /// An interface's Load tab.
    Load,
    /// Its Mapping tab.
    Canvas,
    /// The page of a datastore that is read, or of one that is loaded.
    Source,
    Target,
    Plan,
    Settings,
    Publish,
}

/// The terminal's words, and the designer's. In both, `*` stands for one name or value. `{}` is the control.
type Wording = (&'static str, &'static str);

struct Description {
    home: Home,
    label: &'static str,
    /// The accessible name of the field, which may differ from the words beside it.
    field: &'static str,
    /// A column could have such a name too, so these count only in a message that has the control as a fix.
    keys: &'static [Wording],
    /// These can mean nothing else. So they also count in text that is kept without its fixes, as a reject's reason is.
    phrases: &'static [Wording],
}

impl Control {
    pub fn home(self) -> Home {
        self.description().home
    }

    /// What a sentence calls it.
    pub fn label(self) -> String {
        format!("“{}”", self.description().label)
    }

    pub fn field(self) -> &'static str {
        self.description().field
    }

    /// The key of a file's setting, such as `csv.encoding`.
    pub fn key(self) -> &'static str {
        let phrase = self.description().phrases.first().map_or("", |(terminal, _)| terminal);
        phrase.rsplit(' ').next().unwrap_or_default().trim_matches('`')
    }

    pub fn is_named_in(self, text: &str) -> bool {
        let Description { keys, phrases, .. } = self.description();
        text.char_indices().any(|(at, _)| keys.iter().chain(phrases).any(|(own, _)| matched(text, at, own).is_some()))
    }
}

/// A part of a message in the designer's words.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Part {
    Text(String),
    Control(Control),
}

fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// Where the words end if they stand at `at`, and what their `*` stands for.
fn matched<'a>(text: &'a str, at: usize, words: &str) -> Option<(usize, &'a str)> {
    let (head, tail) = words.split_once('*').map_or((words, None), |(head, tail)| (head, Some(tail)));
    let mut rest = text[at..].strip_prefix(head)?;
    let mut value = "";
    if let Some(tail) = tail {
        (value, rest) = rest.split_at(rest.find(|c: char| c.is_whitespace() || c == '`').unwrap_or(rest.len()));
        rest = rest.strip_prefix(tail)?;
    }
    let is_cut = (words.starts_with(is_in_word) && text[..at].ends_with(is_in_word))
        || (words.ends_with(is_in_word) && rest.starts_with(is_in_word));
    (!is_cut).then_some((text.len() - rest.len(), value))
}

/// A message in the designer's words. One that is in those already keeps its text, and gives its controls again.
pub fn reworded(text: &str, fixes: &[Fix]) -> Vec<Part> {
    let labels: Vec<String> = Control::ALL.iter().map(|control| control.label()).collect();
    let mut wordings: Vec<(Control, &str, &str)> = Vec::new();
    for (&control, label) in Control::ALL.iter().zip(&labels) {
        let Description { keys, phrases, .. } = control.description();
        let keys = if fixes.iter().any(|fix| fix.control == control) { keys } else { &[] };
        wordings.extend(keys.iter().chain(phrases).map(|&(terminal, designer)| (control, terminal, designer)));
        wordings.push((control, label, "{}"));
    }
    wordings.retain(|(_, terminal, _)| terminal.split('*').all(|words| text.contains(words)));

    let (mut parts, mut done) = (Vec::new(), 0);
    for (at, _) in text.char_indices() {
        if at < done {
            continue;
        }
        let found = wordings.iter().filter_map(|it| Some((matched(text, at, it.1)?, it)));
        let Some(((end, value), (control, _, designer))) = found.max_by_key(|((end, _), _)| *end) else { continue };
        parts.push(Part::Text(text[done..at].to_owned()));
        for (index, words) in designer.split("{}").enumerate() {
            parts.extend((index > 0).then_some(Part::Control(*control)));
            parts.push(Part::Text(words.replace('*', value)));
        }
        done = end;
    }
    parts.push(Part::Text(text[done..].to_owned()));
    parts
}

/// As [`reworded`], where there can be no link.
pub fn reworded_text(text: &str, fixes: &[Fix]) -> String {
    let words = |part| match part {
        Part::Text(text) => text,
        Part::Control(control) => control.label(),
    };
    reworded(text, fixes).into_iter().map(words).collect()
}
