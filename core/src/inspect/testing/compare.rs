//! Pairs the rows that a test expects with those that were found, in any order.

use crate::api::{ComparedRow, Heading};

/// The position of each column that is checked, and its value.
pub type Expected = Vec<(usize, Option<String>)>;
type Found = Vec<Option<String>>;

fn equal_cells(expected: &Expected, found: &Found) -> usize {
    expected.iter().filter(|(column, value)| found.get(*column) == Some(value)).count()
}

/// Rows may check different columns, so a row that several would fit must go to the one that has no other.
struct Matching {
    /// For each expected row, the found rows that it fits.
    fits: Vec<Vec<usize>>,
    /// For each found row, the expected row that has it.
    owners: Vec<Option<usize>>,
    /// The found rows that can't be freed, as far as is known since the last change.
    tried: Vec<bool>,
}

impl Matching {
    fn place(&mut self, row: usize) -> bool {
        let mut chosen = self.fits[row].iter().copied().find(|found| self.owners[*found].is_none());
        for position in 0..self.fits[row].len() {
            if chosen.is_some() {
                break;
            }
            let found = self.fits[row][position];
            let is_new = !std::mem::replace(&mut self.tried[found], true);
            if is_new && self.owners[found].is_some_and(|owner| self.place(owner)) {
                chosen = Some(found);
            }
        }
        chosen.map(|found| self.owners[found] = Some(row)).is_some()
    }
}

/// An expected row that fits none is shown beside the most similar of those left over, which must have its `key`.
pub fn compare(columns: &[Heading], key: &[usize], expected: &[Expected], found: &[Found]) -> Vec<ComparedRow> {
    let fit = |row: &Expected| {
        let is_fit = |at: &usize| row.iter().all(|(column, value)| found[*at].get(*column) == Some(value));
        (0..found.len()).filter(is_fit).collect()
    };
    let fits = expected.iter().map(fit).collect();
    let mut matching = Matching { fits, owners: vec![None; found.len()], tried: vec![false; found.len()] };
    let mut unplaced = Vec::new();
    for row in 0..expected.len() {
        if matching.place(row) { matching.tried.fill(false) } else { unplaced.push(row) }
    }
    let mut owners = matching.owners;
    let is_one_for_one = unplaced.len() == 1 && expected.len() == found.len();
    for row in unplaced {
        let own_key: Expected = expected[row].iter().filter(|(column, _)| key.contains(column)).cloned().collect();
        let likeness = |at: &usize| equal_cells(&expected[row], &found[*at]);
        let is_alike =
            |at: &usize| equal_cells(&own_key, &found[*at]) == own_key.len() && (likeness(at) > 0 || is_one_for_one);
        let free = (0..found.len()).rev().filter(|at| owners[*at].is_none());
        if let Some(best) = free.filter(is_alike).max_by_key(likeness) {
            owners[best] = Some(row);
        }
    }

    let name = |column: usize| columns[column].name.clone();
    let alone = |row: &Expected| {
        let values = row.iter().map(|(column, value)| (name(*column), value.clone()));
        ComparedRow { expected: Some(values.collect()), ..ComparedRow::default() }
    };
    let mut rows: Vec<ComparedRow> = expected.iter().map(alone).collect();
    for (cells, owner) in found.iter().zip(owners) {
        let Some(row) = owner else {
            rows.push(ComparedRow { found: Some(cells.clone()), ..ComparedRow::default() });
            continue;
        };
        let differing = expected[row].iter().filter(|(column, value)| cells.get(*column) != Some(value));
        rows[row].differing = differing.map(|(column, _)| name(*column)).collect();
        rows[row].found = Some(cells.clone());
    }
    rows
}
