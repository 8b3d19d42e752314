//! The part of a hierarchy that has been fetched, and which of its members are unfolded.

use std::collections::{BTreeMap, BTreeSet};

use crate::api::{Branch, Found};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tree {
    /// By parent.
    children: BTreeMap<Option<String>, Vec<Branch>>,
    /// Those whose children here are only the ones that a search found.
    sifted: BTreeSet<Option<String>>,
    roots: u64,
    open: BTreeSet<String>,
}

/// A root is at level 1.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum TreeLine {
    Member {
        level: usize,
        branch: Branch,
    },
    /// Stands for the children that are still to be fetched, from `offset` on.
    More {
        level: usize,
        parent: Option<String>,
        offset: u64,
        count: u64,
    },
}

impl TreeLine {
    pub fn level(&self) -> usize {
        let (Self::Member { level, .. } | Self::More { level, .. }) = self;
        *level
    }
}

impl Tree {
    /// Unfolded down to each match.
    pub fn of_matches(branches: Vec<Branch>) -> Self {
        let mut tree = Self::default();
        for branch in branches {
            tree.open.extend(branch.parent.clone());
            tree.sifted.insert(branch.parent.clone());
            tree.children.entry(branch.parent.clone()).or_default().push(branch);
        }
        tree
    }

    /// Takes a page of children. One that doesn't follow on from those here is left out.
    pub fn receive(&mut self, parent: Option<String>, offset: u64, Found { mut items, total }: Found<Branch>) {
        if parent.is_none() {
            self.roots = total;
        }
        let was_sifted = offset == 0 && self.sifted.remove(&parent);
        let children = self.children.entry(parent).or_default();
        if was_sifted {
            for item in &mut items {
                item.is_match = children.iter().any(|found| found.is_match && found.member == item.member);
            }
            children.clear();
        }
        if children.len() as u64 == offset {
            children.extend(items);
        }
    }

    pub fn is_open(&self, member: &str) -> bool {
        self.open.contains(member)
    }

    pub fn is_unfolded(&self, branch: &Branch) -> bool {
        !branch.is_shared && self.is_open(&branch.member)
    }

    /// Whether the member's children must now be fetched.
    pub fn set_open(&mut self, member: &str, is_open: bool) -> bool {
        if is_open {
            self.open.insert(member.to_owned());
        } else {
            self.open.remove(member);
        }
        is_open && !self.children.contains_key(&Some(member.to_owned()))
    }

    pub fn fold_all(&mut self) {
        self.open.clear();
    }

    /// What is in view, from the top.
    pub fn lines(&self) -> Vec<TreeLine> {
        let mut lines = Vec::new();
        self.list(None, self.roots, 1, &mut lines);
        lines
    }

    fn list(&self, parent: Option<String>, total: u64, level: usize, lines: &mut Vec<TreeLine>) {
        let Some(children) = self.children.get(&parent) else { return };
        for branch in children {
            lines.push(TreeLine::Member { level, branch: branch.clone() });
            // Pages from before and after a load could make a loop between them.
            if self.is_unfolded(branch) && level <= crate::load::strategy::hierarchy::MAX_LEVELS as usize {
                self.list(Some(branch.member.clone()), branch.children, level + 1, lines);
            }
        }
        let shown = children.len() as u64;
        if total > shown {
            let offset = if self.sifted.contains(&parent) { 0 } else { shown };
            lines.push(TreeLine::More { level, parent, offset, count: total - shown });
        }
    }
}
