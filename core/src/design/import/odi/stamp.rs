//! Names for what is imported, and the stamp by which a later import knows it again.
//!
//! The last line of an object's description says where in ODI it is from, with a checksum of all else in it. So a
//! renamed object is found, and an edited one is told from one that may be written over.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::Serialize;

use crate::project::{Datastore, Interface, Plan, fold, unique_name};

const PREFIX: &str = "From ODI: ";
/// Leaves room for what is added to the name of a step.
const MAX_NAME_BYTES: usize = 80;
/// Windows has no files of these names.
const DEVICES: [&str; 4] = ["con", "prn", "aux", "nul"];

pub trait Stamped: Clone + Serialize {
    fn description(&self) -> &str;
    fn description_mut(&mut self) -> &mut String;

    fn origin(&self) -> Option<&str> {
        parts(self.description()).map(|(_, origin, _)| origin)
    }

    fn is_untouched(&self) -> bool {
        parts(self.description()).is_some_and(|(_, _, sum)| sum == checksum(self))
    }

    /// After a change that is no edit of the user's.
    fn restamp(&mut self) {
        if let Some(origin) = self.origin().map(str::to_owned) {
            self.stamp(&origin);
        }
    }

    fn stamp(&mut self, origin: &str) {
        let own = parts(self.description()).map_or(self.description(), |(own, ..)| own);
        let stamped = format!("{own}\n{PREFIX}{origin} [{}]", checksum(self));
        stamped.trim_start().clone_into(self.description_mut());
    }
}

macro_rules! stamped {
    ($($name:ident),+) => {$(
        impl Stamped for $name {
            fn description(&self) -> &str {
                &self.description
            }

            fn description_mut(&mut self) -> &mut String {
                &mut self.description
            }
        }
    )+};
}
stamped!(Datastore, Interface, Plan);

/// The object's own description, its origin and its checksum.
fn parts(description: &str) -> Option<(&str, &str, &str)> {
    let (own, last) = description.trim_end().rsplit_once('\n').unwrap_or(("", description.trim_end()));
    let (origin, sum) = last.strip_prefix(PREFIX)?.strip_suffix(']')?.rsplit_once(" [")?;
    Some((own, origin, sum))
}

/// The 32-bit FNV-1a of its JSON.
fn checksum<T: Stamped>(object: &T) -> String {
    let mut bare = object.clone();
    let own = parts(object.description()).map_or(object.description(), |(own, ..)| own);
    own.clone_into(bare.description_mut());
    let bytes = serde_json::to_vec(&bare).unwrap_or_default();
    let sum = bytes.iter().fold(0x811c_9dc5_u32, |sum, byte| (sum ^ u32::from(*byte)).wrapping_mul(0x0100_0193));
    format!("{sum:08x}")
}

/// A name that every file system takes, and that is the same if it was one already.
pub fn safe_name(name: &str) -> String {
    let is_safe = |c: char| c.is_alphanumeric() || "_- ".contains(c);
    let mut safe = if name.chars().all(is_safe) {
        name.to_owned()
    } else {
        let words = name.split(|c: char| !is_safe(c) || c == ' ').filter(|word| !word.is_empty());
        words.collect::<Vec<_>>().join(if name.contains(' ') { " " } else { "_" })
    };
    while safe.len() > MAX_NAME_BYTES {
        safe.pop();
    }
    let safe = safe.trim_start_matches(['-', ' ']).trim_end();
    let lower = fold(safe);
    let is_port = matches!(lower.as_bytes(), [b'c', b'o', b'm', b'0'..=b'9'] | [b'l', b'p', b't', b'0'..=b'9']);
    match safe {
        "" => "unnamed".to_owned(),
        _ if is_port || DEVICES.contains(&lower.as_str()) => format!("{safe}_"),
        _ => safe.to_owned(),
    }
}

/// The names of a project's interfaces, or of its plans.
pub struct Names {
    pub by_origin: BTreeMap<String, String>,
    /// Those without a stamp, by their names in lower case.
    handwritten: HashMap<String, String>,
    /// In lower case.
    taken: HashSet<String>,
}

impl Names {
    pub fn new<'a, T: Stamped + 'a>(objects: impl Iterator<Item = (&'a String, &'a T)>) -> Self {
        let mut names = Self { by_origin: BTreeMap::new(), handwritten: HashMap::new(), taken: HashSet::new() };
        for (name, object) in objects {
            match object.origin() {
                // A copy has its original's stamp.
                Some(origin) => {
                    names.by_origin.entry(origin.to_owned()).or_insert_with(|| name.clone());
                    names.taken.insert(fold(name));
                }
                None => drop(names.handwritten.insert(fold(name), name.clone())),
            }
        }
        names
    }

    /// A namesake without a stamp is taken for this object, written by hand.
    pub fn claim(&mut self, origin: &str, wanted: &str) -> String {
        if let Some(name) = self.by_origin.get(origin) {
            return name.clone();
        }
        let name = unique_name(wanted, |name| self.taken.contains(&fold(name)));
        self.taken.insert(fold(&name));
        let name = self.handwritten.get(&fold(&name)).cloned().unwrap_or(name);
        self.by_origin.insert(origin.to_owned(), name.clone());
        name
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::project::check_name;

    #[test]
    fn any_name_becomes_a_safe_one() {
        let long = "é".repeat(300);
        for (name, safe) in [("../../etc/x", "etc_x"), ("Load (a & b)", "Load a b"), ("NUL", "NUL_"), ("-x ", "x")] {
            assert_eq!(safe_name(name), safe);
        }
        assert!(["", "..", "a\nb", &long].iter().all(|name| check_name(&safe_name(name)).is_ok()));
    }

    #[test]
    fn any_edit_shows_in_the_stamp() {
        let mut plan = Plan { description: "Nightly.".to_owned(), ..Plan::default() };
        plan.stamp("P/F/a [b]");
        assert_eq!((plan.origin(), plan.is_untouched()), (Some("P/F/a [b]"), true));
        assert!(!Plan { retries: 1, ..plan.clone() }.is_untouched());
        assert!(!Plan { description: format!("Not {}", plan.description), ..plan }.is_untouched());
    }
}
