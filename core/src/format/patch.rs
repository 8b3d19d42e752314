//! Rewrites a file so that only the lines whose meaning changed differ, and the comments stay.

use serde_json::{Map, Value as Json};

use super::emit;
use super::tree::{self, Comment, Entry, YamlNode, YamlValue};

/// `text` read as `old`. Gives the text for `new`.
pub fn patch(text: &str, old: &Json, new: &Json) -> String {
    let Ok(tree) = tree::parse(text) else { return emit::document(new) };
    let lines = tree::without_mark(text).lines().map(str::to_owned).collect();
    let mut file = File { lines, comments: &tree.comments };
    let Some(mut lines) = file.block(&tree.root, "", old, new, 1) else {
        return comments(text) + &emit::document(new);
    };
    lines.extend(file.copy(tree.root.last_line + 1, file.lines.len()));
    let line_end = if text.contains("\r\n") { "\r\n" } else { "\n" };
    lines.into_iter().map(|line| line + line_end).collect()
}

/// Every comment of a file, a line each.
pub fn comments(text: &str) -> String {
    let comments = tree::parse(text).map(|tree| tree.comments).unwrap_or_default();
    comments.into_iter().map(|comment| comment.text + "\n").collect()
}

struct File<'a> {
    lines: Vec<String>,
    comments: &'a [Comment],
}

impl File<'_> {
    fn copy(&self, first: usize, last: usize) -> Vec<String> {
        self.lines.get(first.saturating_sub(1)..last).unwrap_or_default().to_vec()
    }

    /// The new lines of a block map or list, whose comments may start at the line `from`.
    fn block(&mut self, node: &YamlNode, key: &str, old: &Json, new: &Json, from: usize) -> Option<Vec<String>> {
        match (&node.value, old, new) {
            (YamlValue::Map { entries, inline: false }, Json::Object(old), Json::Object(new)) if !new.is_empty() => {
                Some(self.map(entries, key, old, new, from))
            }
            (YamlValue::List { items, inline: false }, Json::Array(old), Json::Array(new)) if !new.is_empty() => {
                self.list(items, old, new, from)
            }
            _ => None,
        }
    }

    fn map(
        &mut self,
        entries: &[Entry],
        parent: &str,
        old: &Map<String, Json>,
        new: &Map<String, Json>,
        from: usize,
    ) -> Vec<String> {
        let indent = entries.first().map_or(0, |entry| entry.column);
        let starts = starts(from, entries.iter().map(|entry| entry.node.last_line));
        let mut lines = Vec::new();
        for (index, key) in arrange(entries, old, new) {
            let entry = index.map(|index| &entries[index]);
            if let Some((index, entry)) = index.zip(entry) {
                lines.extend(self.copy(starts[index], entry.line - 1));
            }
            lines.extend(match (entry, key.map(|key| (key, new.get(key)))) {
                (Some(entry), Some((key, value))) if key == entry.key && alike(value, old.get(key)) => {
                    self.copy(entry.line, entry.node.last_line)
                }
                (Some(entry), Some((key, Some(value)))) => {
                    self.changed(entry, key, parent, old.get(&entry.key).unwrap_or(&Json::Null), value)
                }
                (None, Some((key, Some(value)))) => emit::entry(key, value, parent, indent),
                (Some(entry), _) => self.commented(Vec::new(), entry.line, entry.node.last_line, indent),
                _ => Vec::new(),
            });
        }
        lines
    }

    fn changed(&mut self, entry: &Entry, key: &str, parent: &str, old: &Json, new: &Json) -> Vec<String> {
        let (first, last) = (entry.line, entry.node.last_line);
        if let Some(body) = (key == entry.key).then(|| self.block(&entry.node, key, old, new, first + 1)).flatten() {
            return [self.copy(first, first), body].concat();
        }
        let lines = if first == last && entry.node.text().is_none() {
            vec![emit::one_line(key, new, entry.column)]
        } else {
            emit::entry(key, new, parent, entry.column)
        };
        self.commented(lines, first, last, entry.column)
    }

    fn list(&mut self, items: &[YamlNode], old: &[Json], new: &[Json], from: usize) -> Option<Vec<String>> {
        let dashes = items.iter().map(|item| self.lines.get(item.line - 1)?.find(|c| c != ' '));
        let dash = dashes.collect::<Option<Vec<usize>>>()?.into_iter().min()?;
        let starts = starts(from, items.iter().map(|item| item.last_line));
        let are_rows = items.iter().all(|item| matches!(item.value, YamlValue::Map { inline: true, .. }));
        let added = |value: &Json| match are_rows && value.as_object().is_some_and(is_flat) {
            true => vec![emit::one_line_item(value, dash)],
            false => emit::item(value, dash),
        };
        let mut lines = Vec::new();
        for (index, value) in align(old, new) {
            let Some((index, item)) = index.and_then(|index| Some((index, items.get(index)?))) else {
                lines.extend(value.into_iter().flat_map(added));
                continue;
            };
            lines.extend(self.copy(starts[index], item.line - 1));
            lines.extend(match value {
                Some(value) if alike(Some(value), old.get(index)) => self.copy(item.line, item.last_line),
                Some(value) => self.changed_item(item, dash, &old[index], value),
                None => self.commented(Vec::new(), item.line, item.last_line, dash),
            });
        }
        Some(lines)
    }

    fn changed_item(&mut self, item: &YamlNode, dash: usize, old: &Json, new: &Json) -> Vec<String> {
        if let Some(line) = self.lines.get_mut(item.line - 1).filter(|line| line.get(dash..=dash) == Some("-")) {
            line.replace_range(dash..=dash, " ");
        }
        if let Some(body) = self.block(item, "", old, new, item.line) {
            return emit::with_dash(body, dash);
        }
        let lines =
            if item.line == item.last_line { vec![emit::one_line_item(new, dash)] } else { emit::item(new, dash) };
        self.commented(lines, item.line, item.last_line, dash)
    }

    /// Gives new lines the comments of those that they replace. One at the end of the first line stays there.
    fn commented(&self, mut lines: Vec<String>, first: usize, last: usize, indent: usize) -> Vec<String> {
        let mut above = Vec::new();
        for comment in self.comments.iter().filter(|comment| (first..=last).contains(&comment.line)) {
            match lines.first_mut().filter(|_| comment.line == first) {
                Some(line) => *line += &format!("  {}", comment.text),
                None => above.push(format!("{:indent$}{}", "", comment.text)),
            }
        }
        [above, lines].concat()
    }
}

/// The line on which each child's comments may start.
fn starts(from: usize, last_lines: impl Iterator<Item = usize>) -> Vec<usize> {
    std::iter::once(from).chain(last_lines.map(|line| line + 1)).collect()
}

fn is_flat(map: &Map<String, Json>) -> bool {
    map.values().all(|value| !value.is_object() && !value.is_array())
}

/// Equal, and in the same order.
fn alike(a: Option<&Json>, b: Option<&Json>) -> bool {
    a == b && a.map(Json::to_string) == b.map(Json::to_string)
}

/// Pairs the file's entries with the keys to write, in the order of the new text. A default that the file spells out
/// keeps its key, a removed entry has none, and a renamed one has its new key.
fn arrange<'a>(
    entries: &'a [Entry],
    old: &Map<String, Json>,
    new: &'a Map<String, Json>,
) -> Vec<(Option<usize>, Option<&'a str>)> {
    let is_removed = |key: &str| old.contains_key(key) && !new.contains_key(key);
    let keys = entries.iter().map(|entry| Some(entry.key.as_str()).filter(|key| !is_removed(key)));
    let mut plan: Vec<(Option<usize>, Option<&str>)> =
        keys.enumerate().map(|(index, key)| (Some(index), key)).collect();
    let position = |plan: &[(Option<usize>, Option<&str>)], key: &str| plan.iter().position(|(_, k)| *k == Some(key));
    let is_reordered = old.keys().filter(|k| new.contains_key(*k)).ne(new.keys().filter(|k| old.contains_key(*k)));
    let mut next = 0;
    for key in new.keys() {
        let at = match position(&plan, key) {
            Some(at) if is_reordered && at < next => {
                plan[at..next].rotate_left(1);
                next - 1
            }
            Some(at) => at,
            None if plan.get(next).is_some_and(|(_, key)| key.is_none()) => next,
            None => {
                plan.insert(next, (None, None));
                next
            }
        };
        plan[at].1 = Some(key);
        next = at + 1;
    }
    plan
}

/// Pairs old items, by position, with new ones: those that stayed at either end, then the rest in order.
fn align<'a>(old: &[Json], new: &'a [Json]) -> Vec<(Option<usize>, Option<&'a Json>)> {
    let tail = old.iter().rev().zip(new.iter().rev()).take_while(|(a, b)| a == b).count();
    let (old_end, new_end) = (old.len() - tail, new.len() - tail);
    let head = (0..old_end.max(new_end)).map(|i| ((i < old_end).then_some(i), new[..new_end].get(i)));
    head.chain((0..tail).map(|i| (Some(old_end + i), new.get(new_end + i)))).collect()
}
