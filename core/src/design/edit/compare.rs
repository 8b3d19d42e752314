//! Two versions of a file, line beside line.

use similar::{Algorithm, DiffTag, capture_diff_slices};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DiffLine<'a> {
    /// From 1.
    pub number: usize,
    pub text: &'a str,
}

/// A side is `None` where only the other version has a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pair<'a> {
    pub sides: [Option<DiffLine<'a>>; 2],
    pub differs: bool,
}

pub fn side_by_side<'a>(left: &'a str, right: &'a str) -> Vec<Pair<'a>> {
    let (left, right): (Vec<_>, Vec<_>) = (left.lines().collect(), right.lines().collect());
    let line = |lines: &[&'a str], index: usize| Some(DiffLine { number: index + 1, text: lines.get(index)? });
    let mut pairs = Vec::new();
    for step in capture_diff_slices(Algorithm::Myers, &left, &right) {
        let (tag, mut old, mut new) = step.as_tag_tuple();
        for _ in 0..old.len().max(new.len()) {
            let sides = [old.next().and_then(|i| line(&left, i)), new.next().and_then(|i| line(&right, i))];
            pairs.push(Pair { sides, differs: tag != DiffTag::Equal });
        }
    }
    pairs
}
