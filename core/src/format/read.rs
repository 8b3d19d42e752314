//! Reads one file, going on past each fault so that all of them are reported at once.

use serde::de::DeserializeOwned;

use super::de::{Cause, Error};
use super::tree::{self, YamlNode, YamlValue};
use crate::diagnostic::{Diagnostic, Place};
use crate::words::{listed, nearest};

const MAX_FAULTS: usize = 50;

/// As much of the object as could be read, and what is wrong with the file.
pub fn read<T: DeserializeOwned>(file: &str, text: &str) -> (Option<T>, Vec<Diagnostic>) {
    let mut root = match tree::parse(text) {
        Ok(tree) => tree.root,
        Err(fault) => {
            return (None, vec![Diagnostic { line: Some(fault.line), ..Place::new(file).error(fault.message) }]);
        }
    };
    let mut faults: Vec<Diagnostic> = Vec::new();
    while faults.len() < MAX_FAULTS {
        let error = match T::deserialize(&root) {
            Ok(value) => return (Some(value), faults),
            Err(error) => error,
        };
        let place = Place { file: file.to_owned(), path: error.path.clone() };
        // Passing over a bad value can leave what holds it incomplete, which is no news.
        if !faults.iter().any(|earlier| earlier.place.is_within(&place) && earlier.place != place) {
            faults.push(Diagnostic { line: Some(root.line_of(&error.path)), ..describe(&place, &error, &mut root) });
        }
        if pass_over(&mut root, &error).is_none() {
            break;
        }
    }
    (None, faults)
}

fn describe(place: &Place, error: &Error, root: &mut YamlNode) -> Diagnostic {
    let diagnostic = place.error(error.to_string());
    match &error.cause {
        Cause::UnknownKey(wrong, valid) | Cause::UnknownWord(wrong, valid) => {
            diagnostic.hint(format!("use one of {}", listed(*valid))).suggest(wrong, *valid)
        }
        Cause::Other(_) if root.at_mut(&error.path).and_then(|node| node.text()).is_some_and(is_cut_short) => {
            diagnostic.hint("inside { } and [ ], a value with a comma needs quotes, as in \"DECIMAL(9,2)\"")
        }
        _ => diagnostic,
    }
}

fn is_cut_short(text: &str) -> bool {
    text.matches('(').count() > text.matches(')').count()
}

/// Mends a misspelt key, or else takes the value at fault out.
fn pass_over(root: &mut YamlNode, error: &Error) -> Option<()> {
    let (key, parents) = error.path.split_last()?;
    match &mut root.at_mut(parents)?.value {
        YamlValue::Map { entries, .. } => {
            let index = entries.iter().position(|entry| entry.key == *key)?;
            let meant = match &error.cause {
                Cause::UnknownKey(wrong, valid) => nearest(wrong, *valid),
                _ => None,
            };
            match meant.filter(|meant| entries.iter().all(|entry| entry.key != **meant)) {
                Some(meant) => entries[index].key = (*meant).to_owned(),
                None => {
                    let removed = entries.remove(index);
                    // The rest of a value that was cut at its comma has become the next key.
                    let has_tail = entries.get(index).is_some_and(|next| next.node.is_null());
                    if has_tail && removed.node.text().is_some_and(is_cut_short) {
                        entries.remove(index);
                    }
                }
            }
        }
        YamlValue::List { items, .. } => drop(items.remove(key.parse().ok()?)),
        YamlValue::Scalar { .. } => return None,
    }
    Some(())
}
