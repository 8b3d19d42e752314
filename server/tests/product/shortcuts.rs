//! The same seeded days, loaded with shortcuts and without, give the same counts, tables and load state.

use std::collections::BTreeSet;

use fastrand::Rng;
use starwright::run;
use starwright_core::api::{AskRun, Run};

use crate::support::{Sandbox, failing_statements};

const MEMBER: &str = "sk: {type: BIGINT, role: surrogate_key}, id: {type: INTEGER, role: natural_key}, name: VARCHAR, \
    first: {type: VARCHAR, on_change: keep}, unmapped: INTEGER";
const FACT: &str = "id: {type: INTEGER, role: natural_key}, sk: BIGINT, day: INTEGER, amount: 'DECIMAL(9,2)'";
const TABLES: [&str; 8] = ["dated", "daily", "plain", "latest", "merged", "sliced", "appended", "sums"];
const SHORTCUTS: [&str; 8] = [
    "write.first_versions.insert",
    "diff.next_versions",
    "diff.groups",
    "finish.hand_over",
    "write.direct.insert",
    "stage.direct",
    "write.lookup_bound",
    "read.passed_over",
];

fn project(takes_shortcuts: bool) -> Sandbox {
    let sandbox = Sandbox::taking_shortcuts(takes_shortcuts);
    sandbox.write("models/src/m.yaml", "columns: {id: INTEGER, name: VARCHAR, tier: INTEGER, changed: TIMESTAMP}");
    sandbox.write(
        "models/src/f.yaml",
        "columns: {id: INTEGER, m: INTEGER, price: 'DECIMAL(18,2)', sold: DATE, changed: DATE}",
    );
    let add = |name: &str, columns: &str, rest: &str| {
        sandbox.write(&format!("models/dw/{name}.yaml"), format!("columns: {{{columns}}}"));
        sandbox.write(&format!("interfaces/{name}.yaml"), format!("target: dw.{name}\n{rest}"));
    };
    let timed = ", changed_on: m.changed";
    for (name, validity, dating) in
        [("dated", "TIMESTAMP", timed), ("daily", "DATE", ""), ("plain", "", ""), ("latest", "", timed)]
    {
        let history = format!(
            "tier: {{type: INTEGER, on_change: add_row}}, since: {{type: {validity}, role: valid_from}}, \
             until: {{type: {validity}, role: valid_to}}, is_now: {{type: BOOLEAN, role: current}}"
        );
        let columns = format!("{MEMBER}, {}", if validity.is_empty() { "tier: INTEGER" } else { &history });
        let mappings = "{id: m.id, name: m.name, first: m.name, tier: m.tier}";
        add(
            name,
            &columns,
            &format!("sources: {{m: src.m}}\nmappings: {mappings}\nload: {{strategy: dimension{dating}}}"),
        );
    }
    for (name, load) in
        [("merged", "merge, lookback: 1 day"), ("sliced", "merge, slice: month"), ("appended", "append")]
    {
        let flow = "sources: {f: src.f}\nlookups: {d: {datastore: dw.dated, match: {id: f.m}, at: f.sold}}\n\
            mappings: {id: f.id, sk: d.sk, day: month(f.sold) * 100 + day(f.sold), amount: f.price * 0.75}";
        add(name, FACT, &format!("{flow}\nload: {{strategy: {load}, changed_on: f.changed}}"));
    }
    let load = "{strategy: aggregate, date: 'make_date(2024, f.day // 100, 1)', grain: month}";
    let flow = format!("sources: {{f: dw.merged}}\nmappings: {{sk: f.sk, amount: sum(f.amount)}}\nload: {load}");
    add("sums", "month: {type: DATE, role: period}, sk: BIGINT, amount: 'DECIMAL(18,2)'", &flow);
    sandbox
}

/// The members and the facts of an extract. On some days a change is late, and nothing changes on others.
fn extract(random: &mut Rng, day: u32) -> [String; 2] {
    let mut members = "id,name,tier,changed\n".to_owned();
    for id in 1..3 + day / 2 {
        let changed = if day == 4 { random.u32(1..day) } else { day };
        let (name, tier) = (random.choice(["a", "b"]).unwrap(), random.choice(["1", "2", ""]).unwrap());
        members += &format!("{id},{name},{tier},2024-03-0{changed} 09:00\n");
    }
    let mut facts = "id,m,price,sold,changed\n".to_owned();
    for id in (1..6 + day).rev() {
        let sold = format!("2024-0{}-01", random.u32(1..=3));
        let changed = if day == 1 { sold.clone() } else { format!("2024-03-0{day}") };
        facts += &format!("{id},{},{}.10,{sold},{changed}\n", random.u32(1..day.min(3) + 2), random.u32(1..3));
    }
    [members, facts]
}

fn load(sandbox: &Sandbox, [members, facts]: &[String; 2], day: u32) -> (Run, Vec<String>) {
    sandbox.write("data/m.csv", members);
    sandbox.write("data/f.csv", facts);
    let engine = sandbox.engine();
    let prepared = run::prepare(&engine, &AskRun::default(), Some(&format!("2024-03-0{day} 12:00"))).unwrap();
    let run = run::execute(&engine, prepared, &mut |_| ()).unwrap();
    assert!(run.status.has_loaded(), "{:?}", run.steps.iter().map(|step| &step.error).collect::<Vec<_>>());
    let state =
        "SELECT target, first_change, watermark, through, latest_at, lookups, last_key FROM _starwright.load_state";
    let tables = TABLES
        .map(|name| format!("dw.{name}"))
        .into_iter()
        .chain([format!("({state})"), "_starwright.instants".into()]);
    let rows: Vec<_> = tables.zip(0..).map(|(rows, n)| format!("SELECT {n}, it::VARCHAR FROM {rows} AS it")).collect();
    (run, sandbox.query(&format!("{} ORDER BY ALL", rows.join(" UNION ALL "))))
}

#[test]
fn no_shortcut_changes_an_outcome() {
    let mut taken = BTreeSet::new();
    for seed in 0..2 {
        let (mut random, sandboxes, mut files) = (Rng::with_seed(seed), [true, false].map(project), Default::default());
        for day in 1..=6 {
            if day != 3 {
                files = extract(&mut random, day);
            }
            let [(quick, tables), (slow, expected)] = sandboxes.each_ref().map(|sandbox| load(sandbox, &files, day));
            assert_eq!(tables, expected, "seed {seed}, day {day}: {files:?}");
            for (quick, slow) in quick.steps.iter().zip(&slow.steps) {
                assert_eq!(quick.counts, slow.counts, "{}, seed {seed}, day {day}: {files:?}", quick.interface);
                assert!(slow.statements.iter().all(|it| !SHORTCUTS.contains(&it.id.as_str())));
                taken.extend(quick.statements.iter().map(|it| it.id.clone()));
            }
        }
    }
    assert_eq!(SHORTCUTS.iter().filter(|name| !taken.contains(**name)).collect::<Vec<_>>(), [] as [&&str; 0]);
}

#[test]
fn a_direct_load_that_fails_anywhere_is_made_up_for_by_the_next() {
    let (sandbox, [members, facts]) = (project(true), extract(&mut Rng::with_seed(0), 1));
    sandbox.write("data/m.csv", members);
    sandbox.write("data/f.csv", facts);
    let engine = sandbox.engine();
    // Gives whether the step loaded, and whether the failure came about.
    let run = |name: &str, failure: u64| {
        let ask = AskRun { select: vec![name.to_owned()], ..AskRun::default() };
        let prepared = run::prepare(&engine, &ask, Some("2024-03-01 12:00")).unwrap();
        let has_failed = prepared.fail_after(failure);
        (run::execute(&engine, prepared, &mut |_| ()).unwrap().status.has_loaded(), has_failed())
    };
    let (file, never) = (sandbox.root().join("warehouse.duckdb"), 1 << 32);
    run("dated", never);
    let start = std::fs::read(&file).unwrap();
    for name in ["merged", "sliced"] {
        let table = || sandbox.query(&format!("FROM dw.{name} ORDER BY ALL"));
        assert_eq!(run(name, never), (true, false));
        let clean = table();
        for statement in failing_statements() {
            std::fs::write(&file, &start).unwrap();
            let (has_loaded, has_failed) = run(name, statement);
            assert!(has_loaded || run(name, never).0);
            assert_eq!(table(), clean, "{name}, after a failure at statement {statement}");
            if !has_failed {
                assert!(statement > 6, "only {statement} statements ran");
                break;
            }
        }
    }
}
