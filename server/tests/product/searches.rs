//! A lookup among many bands or versions searches them in order, and finds what trying each of them does.

use crate::support::Sandbox;

/// The rows, and whether a statement searched in order.
fn load(shortcuts: bool, lookup: &str, bad: &str) -> (Vec<String>, bool) {
    let (sandbox, mut random) = (Sandbox::taking_shortcuts(shortcuts), fastrand::Rng::with_seed(1));
    let day = |number: i32| {
        (chrono::NaiveDate::from_ymd_opt(2024, 1, 1).unwrap() + chrono::TimeDelta::days(number.into())).to_string()
    };
    // Some bands touch, some leave a gap, some are empty, and the outer ones are open.
    let mut bands = "id,kind,low,high,since,until\n".to_owned();
    for id in 1..=200 {
        let [low, high] = [id * 10, id * 10 + random.choice([0, 5, 10, 10]).unwrap()];
        let [first, last] = [(low, 1), (high, 200)].map(|(end, outer)| (id != outer).then_some(end));
        let [numbers, days] = [&|end: i32| end.to_string(), &day as &dyn Fn(i32) -> String]
            .map(|text| [first, last].map(|end| end.map(text).unwrap_or_default()).join(","));
        bands += &format!("{id},{},{numbers},{days}\n", id % 2);
    }
    let row = |id| {
        let value = random.i32(-20..2100);
        let values = if id % 50 == 0 { ",".to_owned() } else { format!("{value}.{},{} 00:00", id % 2 * 5, day(value)) };
        format!("{id},{},{values}\n", random.choice(["0", "1", "2", ""]).unwrap())
    };
    sandbox.write("data/s.csv", format!("id,kind,n,sold\n{}{bad}", (0..3000).map(row).collect::<String>()));
    sandbox.write("data/b.csv", bands);
    sandbox.write("models/src/s.yaml", "columns: {id: INTEGER, kind: INTEGER, n: 'DECIMAL(9,1)', sold: TIMESTAMP}");
    let times = if lookup.contains("at:") {
        "since: {type: DATE, role: valid_from}, until: {type: DATE, role: valid_to}"
    } else {
        "since: DATE"
    };
    sandbox.write(
        "models/src/b.yaml",
        format!("columns: {{id: INTEGER, kind: INTEGER, low: INTEGER, high: INTEGER, {times}}}"),
    );
    sandbox.write("models/dw/t.yaml", "columns: {id: INTEGER, band: INTEGER, kind: INTEGER}");
    let flow = format!(
        "sources: {{s: src.s}}\nlookups: {{b: {{datastore: src.b, {lookup}}}}}\nmappings: {{id: s.id, band: b.id, kind: b.kind}}"
    );
    sandbox.write("interfaces/t.yaml", format!("target: dw.t\n{flow}\nload: {{strategy: replace, max_rejects: 1}}"));
    let step = sandbox.run().unwrap().steps.remove(0);
    (sandbox.query("FROM dw.t ORDER BY id"), step.statements.iter().any(|it| it.sql.contains("ASOF")))
}

#[test]
fn a_search_in_order_finds_the_same() {
    for (lookup, bad) in [
        ("range: {value: s.n, from: low, to: high}", ""),
        ("match: {kind: s.kind}, range: {value: s.n, from: low, to: high}", "-1,1,x,\n"),
        ("match: {kind: s.kind}, at: s.sold", ""),
        ("match: {kind: '1'}, at: DATE '2025-01-01'", ""),
    ] {
        let (searched, tried) = (load(true, lookup, bad), load(false, lookup, bad));
        assert_eq!((searched.1, tried.1, searched.0.len()), (true, false, tried.0.len()), "{lookup}");
        assert_eq!(searched.0.iter().zip(&tried.0).find(|(a, b)| a != b), None, "{lookup}");
    }
}
