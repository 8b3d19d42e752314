//! A YAML file as a tree that knows its lines and comments.

use std::collections::HashSet;

use granit_parser::{Event, Parser, ScalarStyle, Span, StructureStyle};

use crate::words::nearest;

pub const MAX_FILE_BYTES: usize = 2 << 20;
const MAX_DEPTH: usize = 16;

pub struct YamlDocument {
    pub root: YamlNode,
    pub comments: Vec<Comment>,
}

pub struct Comment {
    pub line: usize,
    /// From the `#` on.
    pub text: String,
}

/// Lines count from 1, and columns from 0.
pub struct YamlNode {
    pub line: usize,
    pub last_line: usize,
    pub value: YamlValue,
}

pub enum YamlValue {
    /// Numbers and booleans stay text, so that `1.50` and `007` reach an expression as they were typed.
    Scalar {
        text: String,
        plain: bool,
    },
    List {
        items: Vec<YamlNode>,
        inline: bool,
    },
    Map {
        entries: Vec<Entry>,
        inline: bool,
    },
}

pub struct Entry {
    pub key: String,
    pub line: usize,
    pub column: usize,
    pub node: YamlNode,
}

pub struct Fault {
    pub line: usize,
    pub message: String,
}

impl YamlNode {
    pub fn text(&self) -> Option<&str> {
        match &self.value {
            YamlValue::Scalar { text, .. } => Some(text),
            _ => None,
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(&self.value, YamlValue::Scalar { text, plain: true } if ["", "~", "null", "Null", "NULL"].contains(&text.as_str()))
    }

    pub fn entry(&self, key: &str) -> Option<&Entry> {
        match &self.value {
            YamlValue::Map { entries, .. } => entries.iter().find(|entry| entry.key == key),
            _ => None,
        }
    }

    /// The line of the value at `path`, or of as much of the path as exists.
    pub fn line_of(&self, path: &[String]) -> usize {
        let (mut node, mut line) = (self, self.line);
        for key in path {
            let next = match &node.value {
                YamlValue::List { items, .. } => {
                    key.parse().ok().and_then(|i: usize| items.get(i)).map(|n| (n, n.line))
                }
                YamlValue::Map { entries, .. } => {
                    // A misspelt key has been read as the one that was meant.
                    let misspelt = || node.entry(nearest(key, entries.iter().map(|entry| &entry.key))?);
                    node.entry(key).or_else(misspelt).map(|entry| (&entry.node, entry.line))
                }
                YamlValue::Scalar { .. } => None,
            };
            let Some(next) = next else { break };
            (node, line) = next;
        }
        line
    }

    pub fn at_mut(&mut self, path: &[String]) -> Option<&mut YamlNode> {
        path.iter().try_fold(self, |node, key| match &mut node.value {
            YamlValue::List { items, .. } => items.get_mut(key.parse::<usize>().ok()?),
            YamlValue::Map { entries, .. } => entries.iter_mut().find(|e| e.key == *key).map(|entry| &mut entry.node),
            YamlValue::Scalar { .. } => None,
        })
    }
}

pub fn without_mark(text: &str) -> &str {
    text.trim_start_matches('\u{feff}')
}

pub fn parse(text: &str) -> Result<YamlDocument, Fault> {
    if text.len() > MAX_FILE_BYTES {
        return Err(Fault { line: 1, message: format!("a project file can't be over {} MB", MAX_FILE_BYTES >> 20) });
    }
    let text = without_mark(text);
    let mut builder = TreeBuilder { text, events: Box::new(Parser::new_from_str(text)), comments: Vec::new() };
    let mut root = None;
    while let Some((event, span)) = builder.next()? {
        let node = builder.node(event, span, 0)?;
        if root.is_some() && !node.is_null() {
            return Err(fault(span, "a project file holds one YAML document, and a second starts here"));
        }
        root = root.or(Some(node));
    }
    let empty = YamlNode { line: 1, last_line: 0, value: YamlValue::Scalar { text: String::new(), plain: true } };
    Ok(YamlDocument { root: root.unwrap_or(empty), comments: builder.comments })
}

type Events<'a> = Box<dyn Iterator<Item = Result<(Event<'a>, Span), granit_parser::ScanError>> + 'a>;

struct TreeBuilder<'a> {
    text: &'a str,
    events: Events<'a>,
    comments: Vec<Comment>,
}

impl<'a> TreeBuilder<'a> {
    /// The next event that is part of a value.
    fn next(&mut self) -> Result<Option<(Event<'a>, Span)>, Fault> {
        for event in self.events.by_ref() {
            let (event, span) = event.map_err(|error| Fault {
                line: error.marker().line(),
                message: format!("this is not valid YAML: {}", error.info()),
            })?;
            match event {
                Event::Comment { value, .. } => {
                    self.comments.push(Comment { line: span.start.line(), text: format!("#{value}") });
                }
                Event::StreamStart { .. }
                | Event::StreamEnd { .. }
                | Event::DocumentStart { .. }
                | Event::DocumentEnd { .. } => {}
                _ => return Ok(Some((event, span))),
            }
        }
        Ok(None)
    }

    fn node(&mut self, event: Event<'a>, span: Span, depth: usize) -> Result<YamlNode, Fault> {
        if depth > MAX_DEPTH {
            return Err(fault(span, format!("a project file can't be nested more than {MAX_DEPTH} deep")));
        }
        match event {
            // `!= 'x'` and `&co` would otherwise lose their first word without a sign.
            Event::Scalar { tag: Some(_), .. } | Event::Scalar { anchor_id: 1.., .. } => {
                Err(fault(span, "YAML tags and anchors aren't supported: quote a value that starts with ! or &"))
            }
            Event::Scalar { value, style, .. } => {
                let line = span.start.line();
                let lines = span.slice(self.text).unwrap_or_default().trim_end().matches('\n').count();
                let plain = matches!(style, ScalarStyle::Plain { .. });
                let is_left_out = matches!(style, ScalarStyle::Plain { implicit: true, .. });
                let text = if is_left_out { String::new() } else { value.into() };
                let last_line = if is_left_out { 0 } else { line + lines };
                Ok(YamlNode { line, last_line, value: YamlValue::Scalar { text, plain } })
            }
            Event::SequenceStart { style, .. } => {
                let inline = style == StructureStyle::Flow;
                let (children, last_line) = self.children(inline, depth)?;
                let items = children.into_iter().map(|(node, _)| node).collect();
                Ok(YamlNode { line: span.start.line(), last_line, value: YamlValue::List { items, inline } })
            }
            Event::MappingStart { style, .. } => {
                let inline = style == StructureStyle::Flow;
                let (children, last_line) = self.children(inline, depth)?;
                let entries = entries(children)?;
                let line = entries.first().filter(|_| !inline).map_or(span.start.line(), |first| first.line);
                Ok(YamlNode { line, last_line, value: YamlValue::Map { entries, inline } })
            }
            _ => {
                Err(fault(span, "YAML aliases aren't supported: write the value out, or quote it if it starts with *"))
            }
        }
    }

    /// What a collection holds, and its last line.
    fn children(&mut self, inline: bool, depth: usize) -> Result<(Vec<(YamlNode, Span)>, usize), Fault> {
        let (mut children, mut last_line) = (Vec::new(), 0);
        while let Some((event, span)) = self.next()? {
            if matches!(event, Event::SequenceEnd { .. } | Event::MappingEnd { .. }) {
                return Ok((children, if inline { span.start.line() } else { last_line }));
            }
            let node = self.node(event, span, depth + 1)?;
            last_line = last_line.max(node.last_line);
            children.push((node, span));
        }
        Ok((children, last_line))
    }
}

fn entries(children: Vec<(YamlNode, Span)>) -> Result<Vec<Entry>, Fault> {
    let (mut entries, mut seen) = (Vec::new(), HashSet::new());
    let mut children = children.into_iter();
    while let (Some((key, span)), Some((mut node, _))) = (children.next(), children.next()) {
        let name = key.text().ok_or_else(|| fault(span, "a key must be a name"))?.to_owned();
        if !seen.insert(name.clone()) {
            return Err(fault(span, format!("the key `{name}` is given twice")));
        }
        node.last_line = node.last_line.max(key.line);
        entries.push(Entry { key: name, line: key.line, column: span.start.col(), node });
    }
    Ok(entries)
}

fn fault(span: Span, message: impl Into<String>) -> Fault {
    Fault { line: span.start.line(), message: message.into() }
}
