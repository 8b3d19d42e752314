//! Two promises of every load, against a plain model of the rules: a second run on the same data changes nothing, and
//! each row that is read is counted once, under what became of it.

use std::collections::BTreeMap;

use starwright::{run, service};
use starwright_core::api::{AskRejects, AskRun, Counts, Status};

use crate::support::{Sandbox, both_ways, seeds};

/// `n` and `id` are integers, and `x` stands for text that is none. An empty value is NULL.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Row {
    id: String,
    code: String,
    n: String,
}

impl Row {
    fn key(&self) -> Option<&String> {
        Some(&self.id).filter(|id| id.parse::<u8>().is_ok())
    }

    fn is_sound(&self) -> bool {
        self.key().is_some() && !["x", "-1"].contains(&self.n.as_str())
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Strategy {
    Replace,
    Append,
    Merge,
    MergeAndDelete,
}

#[derive(Clone, Default)]
struct Model {
    table: BTreeMap<String, Row>,
    /// The rejects that later runs try again.
    kept: Vec<Row>,
}

impl Model {
    /// Gives the counts and the open rejects, or `None` if the step must fail.
    fn load(&mut self, strategy: Strategy, source: &[Row], limit: usize) -> Option<(Counts, Vec<Row>)> {
        let is_new = |old: &&Row| old.key().is_some() && source.iter().all(|row| row.key() != old.key());
        let carried: Vec<Row> = self.kept.iter().filter(is_new).cloned().collect();
        let mut rows: Vec<Row> = Vec::new();
        for row in source.iter().chain(&carried) {
            rows.extend((row.key().is_none() || !rows.contains(row)).then(|| row.clone()));
        }
        let is_alone = |row: &Row| rows.iter().filter(|other| other.key() == row.key()).count() == 1;
        let mut good: Vec<Row> = rows.iter().filter(|row| row.is_sound() && is_alone(row)).cloned().collect();
        let mut stored = self.table.clone();
        match strategy {
            Strategy::Replace => stored.clear(),
            Strategy::MergeAndDelete if source.iter().all(|row| row.key().is_some()) => {
                stored.retain(|id, _| source.iter().any(|row| row.id == *id))
            }
            _ => {}
        }
        let after = |good: &[Row]| {
            let written = good.iter().filter(|row| strategy != Strategy::Append || !stored.contains_key(&row.id));
            stored
                .clone()
                .into_iter()
                .chain(written.map(|row| (row.id.clone(), row.clone())))
                .collect::<BTreeMap<_, _>>()
        };
        loop {
            let (table, before) = (after(&good), good.len());
            let is_rival =
                |row: &Row| !row.code.is_empty() && table.values().filter(|other| other.code == row.code).count() > 1;
            let is_safe =
                |row: &Row| stored.get(&row.id).is_some_and(|old| strategy == Strategy::Append || old.code == row.code);
            good.retain(|row| is_safe(row) || !is_rival(row));
            if good.len() == before {
                break;
            }
        }
        let rejects: Vec<Row> = rows.iter().filter(|row| !good.contains(row)).cloned().collect();
        let would_empty = !self.table.is_empty() && strategy == Strategy::Replace && good.is_empty();
        if would_empty || rejects.iter().filter(|row| !carried.contains(row)).count() > limit {
            return None;
        }
        let table = after(&good);
        let count = |test: &dyn Fn(&Row) -> bool| good.iter().filter(|row| test(row)).count() as u64;
        let inserted = count(&|row| !stored.contains_key(&row.id));
        let updated = count(&|row| stored.get(&row.id).is_some_and(|old| *old != table[&row.id]));
        let counts = Counts {
            read: (source.len() + carried.len()) as u64,
            retried: carried.len() as u64,
            superseded: (source.len() + carried.len() - rows.len()) as u64,
            rejected: rejects.len() as u64,
            deleted: (self.table.len() - stored.len()) as u64,
            unchanged: good.len() as u64 - inserted - updated,
            inserted,
            updated,
            slices: 1,
            ..Counts::default()
        };
        self.table = table;
        self.kept = if matches!(strategy, Strategy::Append | Strategy::Merge) { rejects.clone() } else { Vec::new() };
        Some((counts, rejects))
    }
}

fn row(cells: &[Option<String>]) -> Row {
    let [id, code, n] = [0, 1, 2].map(|index| cells[index].clone().unwrap_or_default());
    Row { id, code, n }
}

fn holds(strategy: Strategy, load: &str, shortcuts: bool) {
    for seed in seeds(shortcuts) {
        let (mut random, sandbox, mut model) =
            (fastrand::Rng::with_seed(seed), Sandbox::taking_shortcuts(shortcuts), Model::default());
        let columns = "columns: {id: INTEGER, code: VARCHAR, n: INTEGER}\n";
        let code = format!("{{alternate_key: [code], in_database: {}}}", seed == 1);
        sandbox.write("models/src/s.yaml", columns);
        sandbox.write(
            "models/dw/t.yaml",
            format!("{columns}constraints: {{pk: {{primary_key: [id]}}, ak: {code}, ck: {{check: n >= 0}}}}\n"),
        );
        for batch in 0..6 {
            let (size, limit) = (random.usize(1..9), if random.usize(..4) == 0 { 1 } else { 99 });
            let mut pick = |choices: &str| random.choice(choices.split(',').collect::<Vec<_>>()).unwrap().to_owned();
            let mut source: Vec<Row> = (0..size)
                .map(|_| Row {
                    id: pick("1,2,3,4,5,6,7,8,9,10,11,12,,x"),
                    code: pick("a,b,c,d,e,f,g,,"),
                    n: pick("0,0,1,1,2,,-1,x"),
                })
                .collect();
            source.extend(source.first().cloned().filter(|_| batch % 2 == 0));
            sandbox.write(
                "data/s.csv",
                source.iter().fold("id,code,n,filler\n".to_owned(), |text, row| {
                    format!("{text}{},{},{},-\n", row.id, row.code, row.n)
                }),
            );
            let mappings = "mappings: {id: s.id, code: s.code, n: s.n}";
            sandbox.write(
                "interfaces/t.yaml",
                format!("target: dw.t\nsources: {{s: src.s}}\n{mappings}\nload: {{{load}, max_rejects: {limit}}}\n"),
            );

            let (engine, mut first_table) = (sandbox.engine(), None);
            for _ in 0..2 {
                let story = format!(
                    "{strategy:?}, seed {seed}, batch {batch}: {source:?} onto {:?} with {:?}",
                    model.table, model.kept
                );
                let step = run::execute(&engine, run::prepare(&engine, &AskRun::default(), None).unwrap(), &mut |_| ())
                    .unwrap()
                    .steps
                    .remove(0);
                match model.load(strategy, &source, limit) {
                    None => assert_eq!(step.status, Status::Failed, "{story}"),
                    Some((mut counts, mut rejects)) => {
                        if step.is_passed_over {
                            assert!(shortcuts && first_table.is_some() && rejects.is_empty(), "{story}");
                            counts =
                                Counts { read: counts.read, unchanged: counts.read, slices: 1, ..Counts::default() };
                        }
                        assert_eq!((step.counts, step.error), (counts, None), "{story}");
                        assert_eq!(
                            counts.read,
                            counts.inserted + counts.updated + counts.unchanged + counts.superseded + counts.rejected
                        );
                        let listed =
                            service::rejects(&engine, &AskRejects { interface: "t".into(), ..AskRejects::default() })
                                .unwrap()
                                .rows;
                        let mut listed: Vec<Row> = listed.iter().map(|reject| row(&reject.as_read)).collect();
                        listed.sort();
                        rejects.sort();
                        assert_eq!(listed, rejects, "{story}");
                    }
                }
                let table: Vec<Row> =
                    service::whole_query(&engine, "FROM dw.t ORDER BY id::VARCHAR", service::QueryLimits::USUAL)
                        .unwrap()
                        .rows
                        .iter()
                        .map(|cells| row(cells))
                        .collect();
                assert_eq!(table, model.table.values().cloned().collect::<Vec<_>>(), "{story}");
                assert_eq!(
                    *first_table.get_or_insert_with(|| table.clone()),
                    table,
                    "the second run changed the table: {story}"
                );
            }
        }
    }
}

both_ways! {
    replace: |shortcuts| holds(Strategy::Replace, "strategy: replace", shortcuts),
    append: |shortcuts| holds(Strategy::Append, "strategy: append", shortcuts),
    merge: |shortcuts| holds(Strategy::Merge, "strategy: merge", shortcuts),
    merge_with_missing_rows_deleted: |shortcuts| holds(Strategy::MergeAndDelete, "strategy: merge, missing: delete", shortcuts),
}
