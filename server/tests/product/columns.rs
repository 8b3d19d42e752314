//! A stored column keeps its values through any order of renames, deletions, undos and runs.

use std::collections::{BTreeMap, BTreeSet};

use starwright_core::design::edit::{ColumnEdit, DatastoreEdit, Edit, Refactoring, Workspace};
use starwright_core::project::Files;

use crate::support::{Sandbox, said, seeds};

/// Each target column starts as the source's column of its name. Its mapping goes on telling which one it is.
const COLUMNS: [&str; 4] = ["a", "b", "c", "d"];
const NAMES: [&str; 6] = ["a", "b", "c", "d", "x", "y"];
const MOVES: usize = 24;

fn loaded() -> Sandbox {
    let sandbox = Sandbox::new();
    let columns = "columns: {id: {type: INTEGER, role: natural_key}, a: VARCHAR, b: VARCHAR, c: VARCHAR, d: VARCHAR}";
    sandbox.write("models/src/s.yaml", columns);
    sandbox.write("models/dw/t.yaml", columns);
    let mappings = "mappings: {id: s.id, a: s.a, b: s.b, c: s.c, d: s.d}";
    sandbox.write(
        "interfaces/t.yaml",
        format!("target: dw.t\nsources: {{s: src.s}}\n{mappings}\nload: {{strategy: merge}}"),
    );
    sandbox.write("data/s.csv", "id,a,b,c,d\n1,s.a,s.b,s.c,s.d\n");
    sandbox.run().unwrap();
    // From here on, only the warehouse has that row.
    sandbox.write("data/s.csv", "id,a,b,c,d\n2,,,,\n");
    sandbox
}

fn play(seed: u64) {
    let (sandbox, mut random, mut workspace) = (loaded(), fastrand::Rng::with_seed(seed), Workspace::default());
    workspace.receive(Files::clone(&sandbox.store().project().unwrap().files));
    // By mapping, the name of each column that still has its value.
    let mut stored: BTreeMap<String, String> = COLUMNS.iter().map(|it| (format!("s.{it}"), (*it).to_owned())).collect();
    for number in 0..MOVES {
        let mappings = workspace.project().interfaces["t"].datasets[0].mappings.clone();
        let (table, name) = ("dw.t".parse().unwrap(), random.choice(mappings.keys().skip(1)).cloned());
        let (what, new) = (random.u8(..12), random.choice(NAMES).unwrap().to_owned());
        println!("seed {seed}, move {number}: {what} {name:?} {new}");
        match (what, name) {
            // A name that is taken is refused.
            (0..=4, Some(name)) => {
                _ = workspace.apply(Edit::Datastore(table, DatastoreEdit::Column(name, ColumnEdit::Rename(new))), None);
            }
            (5, Some(name)) => workspace.apply(Edit::Refactor(Refactoring::DeleteColumn(table, name)), None).unwrap(),
            (0..=7, _) => workspace.undo(),
            _ => {
                sandbox.store().save(&workspace.changes().unwrap()).unwrap();
                workspace.mark_saved(&workspace.draft());
            }
        }
        if what < 9 {
            continue;
        }
        let gone = stored.iter().filter(|(mapping, _)| !mappings.values().any(|it| it == *mapping));
        let gone: BTreeSet<String> = gone.map(|(_, name)| format!("dw.t.{name}")).collect();
        if !gone.is_empty() {
            assert!(sandbox.run().is_err(), "nothing asked about {gone:?}");
        }
        let discards = gone.iter().flat_map(|column| ["--discard", column]);
        let output = sandbox.cli(&["run"].into_iter().chain(discards).collect::<Vec<_>>());
        assert!(output.status.success(), "{}\n{}", sandbox.read("models/dw/t.yaml"), said(&output));
        let kept = mappings.iter().filter(|(_, mapping)| stored.contains_key(*mapping));
        stored = kept.map(|(name, mapping)| (mapping.clone(), name.clone())).collect();
        for (name, mapping) in mappings.iter().skip(1) {
            let expected = if stored.contains_key(mapping) { mapping } else { "NULL" };
            assert_eq!(sandbox.query(&format!("SELECT {name} FROM dw.t WHERE id = 1")), [expected], "{name}");
        }
    }
}

#[test]
fn values_follow_their_column() {
    seeds(true).for_each(play);
}
