//! Steps that are written in SQL: their lineage, renames, files and links.

use std::sync::Arc;

use starwright_core::design::lineage::Lineage;
use starwright_core::design::refactor::*;
use starwright_core::design::share::SharedInterface;
use starwright_core::format;
use starwright_core::project::Project;
use starwright_core::query::Query;

use crate::shop::{Dice, faults, flow, project};

const SETTINGS: &str = "format: 1\nname: q\nvariables: {rate: {type: INTEGER, default: 1}, other: {type: DATE}}
functions: {net: {of: [x], is: half(x) * $rate}, half: {of: [x], is: x / 2}, unused: {is: $other}}";

/// `q` is a reusable step with this query, unless `more` gives it a target.
fn with(query: &str, more: &str) -> Project {
    project(&[
        ("starwright.yaml", SETTINGS),
        ("models/src.yaml", "files: data"),
        ("models/dw.yaml", "schema: dw"),
        ("models/src/a.yaml", "columns: {id: INTEGER, day: DATE, n: INTEGER}"),
        ("models/src/b.yaml", "columns: {id: INTEGER, m: INTEGER}"),
        ("models/dw/t.yaml", "columns: {id: INTEGER, v: INTEGER}"),
        ("interfaces/q.yaml", &format!("sql: {}\n{more}", serde_json::json!(query))),
    ])
}

fn text(project: &Project) -> &str {
    project.interfaces["q"].datasets[0].sql.as_ref().unwrap().text()
}

#[test]
fn lineage_follows_a_column_through_each_kind_of_select() {
    for (query, expected) in [
        ("SELECT n + m AS v FROM src.a JOIN src.b USING (id) WHERE day > now()", "src.a.n src.b.m"),
        ("WITH x(i, d, v) AS (FROM src.a) SELECT * EXCLUDE (i) FROM x", "src.a.n"),
        ("SELECT n AS v FROM src.a UNION ALL SELECT m FROM src.b", "src.a.n src.b.m"),
        ("SELECT (SELECT max(m) FROM src.b WHERE b.id = a.id) v FROM src.a", "src.b.m"),
        ("SELECT list_transform([id], n -> n + 1) AS v, INTERVAL 1 day AS w FROM src.a", "src.a.id"),
        ("SELECT extract(day FROM now()) + {n: id}.n AS v FROM src.a", "src.a.id"),
        ("SELECT sum(id) FILTER (WHERE n > 0) AS v FROM src.a", "src.a.id src.a.n"),
        ("SELECT n AS w, w * 2 AS v FROM src.a", "src.a.n"),
        ("SELECT u.v FROM src.a, unnest([n]) u(v)", "src.a.n"),
        ("UNPIVOT src.a ON id, n INTO NAME k VALUE v", "src.a.id src.a.n"),
        ("PIVOT src.b ON id IN (1 AS v) USING sum(m)", "src.b.id src.b.m"),
        (
            "WITH RECURSIVE r(v, w, x) AS (SELECT 0, id, n FROM src.a UNION SELECT w, x, 0 FROM r) FROM r",
            "src.a.id src.a.n",
        ),
    ] {
        let project = with(query, "");
        assert_eq!(faults(&project), [""; 0], "{query}");
        let lineage = Lineage::new(&project);
        let found: Vec<String> = lineage.comes_from("q", "v").iter().map(ToString::to_string).collect();
        assert_eq!(found.join(" "), expected, "{query}");
    }
}

#[test]
fn a_renamed_column_leaves_what_the_query_gives() {
    for (before, new, after) in [
        (
            "SELECT n, -- n\n  'n' AS t, a.n + 1 x\nFROM src.a",
            "k",
            "SELECT k AS n, -- n\n  'n' AS t, a.k + 1 x\nFROM src.a",
        ),
        ("SELECT sum(id) FILTER (WHERE n > 0) v FROM src.a", "k", "SELECT sum(id) FILTER (WHERE k > 0) v FROM src.a"),
        ("SELECT n AS k FROM src.a", "k", "SELECT k FROM src.a"),
        ("SELECT sum(n) AS n FROM src.a ORDER BY n", "order", "SELECT sum(\"order\") AS n FROM src.a ORDER BY n"),
        ("WITH x AS (FROM src.a) SELECT n + 1 AS v FROM x", "k", "WITH x AS (FROM src.a) SELECT k + 1 AS v FROM x"),
        ("SELECT id FROM src.a", "k", "SELECT id FROM src.a"),
        ("FROM src.a", "k", "FROM (SELECT * RENAME (k AS n) FROM src.a) AS a"),
        (
            "SELECT n + m AS v FROM src.a x, src.b",
            "m",
            "SELECT n + m AS v FROM (SELECT * RENAME (m AS n) FROM src.a) x, src.b",
        ),
        ("UNPIVOT src.a ON n", "k", "UNPIVOT (SELECT * RENAME (k AS n) FROM src.a) AS a ON n"),
        (
            "UNPIVOT (SELECT * RENAME (n AS z) FROM src.a) AS a ON z",
            "k",
            "UNPIVOT (SELECT * RENAME (k AS z) FROM src.a) AS a ON z",
        ),
    ] {
        let mut project = with(before, "");
        rename_column(&mut project, "src.a", "n", new).unwrap();
        assert_eq!((text(&project), faults(&project)), (after, Vec::new()));
    }
    let mut project = with("SELECT n FROM src.a WHERE (", "");
    assert!(rename_column(&mut project, "src.a", "n", "k").unwrap_err().contains("fix it first"));
}

#[test]
fn a_renamed_column_of_the_result_gets_the_same_values() {
    let load = "target: dw.t\nload: {strategy: replace}";
    for (before, more, after, mapping) in [
        ("SELECT id, n AS v FROM src.a", load, "SELECT id, n AS w FROM src.a", None),
        ("SELECT v FROM (SELECT n v FROM src.a)", load, "SELECT v AS w FROM (SELECT n v FROM src.a)", None),
        ("SELECT n AS v FROM src.a ORDER BY v", load, "SELECT n AS v FROM src.a ORDER BY v", Some("sql.v")),
        (
            "SELECT n AS v FROM src.a ORDER BY v;",
            "",
            "SELECT * RENAME (v AS w) FROM (\nSELECT n AS v FROM src.a ORDER BY v\n);",
            None,
        ),
    ] {
        let mut project = with(before, more);
        rename_column(&mut project, if more.is_empty() { "q" } else { "dw.t" }, "v", "w").unwrap();
        assert_eq!((text(&project), faults(&project)), (after, Vec::new()));
        assert_eq!(project.interfaces["q"].datasets[0].mappings.get("w").map(String::as_str), mapping);
    }
}

#[test]
fn tables_variables_and_functions_are_renamed_and_no_mapping_has_changed() {
    let mut project = with(
        "SELECT a.id, net(src.a.n) + $RATE AS v /* src.a */ FROM SRC.A",
        "target: dw.t\nload: {strategy: replace}",
    );
    let before = flow(&project, "q").mapping_logic();
    rename_datastore(&mut project, &"src.a".parse().unwrap(), "new a").unwrap();
    rename_variable(&mut project, "rate", "vat").unwrap();
    rename_function(&mut project, "half", "part").unwrap();
    rename_function(&mut project, "net", "gross").unwrap();
    rename_column(&mut project, "src.new a", "id", "code").unwrap();
    for (column, logic) in flow(&project, "q").mapping_logic() {
        assert!(logic.is_same_as(&before[&column], false), "{column}");
    }
    rename_model(&mut project, "src", "files").unwrap();
    let expected = r#"SELECT "new a".code AS id, gross(files."new a".n) + $vat AS v /* src.a */ FROM files."new a""#;
    assert_eq!((text(&project), faults(&project)), (expected, Vec::new()));
    assert_eq!(project.settings.functions["gross"].is, "part(x) * $vat");

    let mut project = with("SELECT a.id, b.m FROM src.a, src.b", "");
    rename_datastore(&mut project, &"src.a".parse().unwrap(), "m").unwrap();
    assert_eq!(text(&project), "SELECT a.id, b.m FROM src.m AS a, src.b");
}

#[test]
fn a_drawn_call_of_a_function_follows_a_rename_of_its_argument() {
    let mut project = with(
        "SELECT 1 AS one",
        "lookups: {a: {datastore: src.a, match: {id: sql.one}}}\nmappings: {v: net(a.n) + one}",
    );
    rename_column(&mut project, "src.a", "n", "k").unwrap();
    rename_variable(&mut project, "rate", "vat").unwrap();
    assert_eq!(project.interfaces["q"].datasets[0].mappings["v"], "net(a.k) + one");
}

#[test]
fn any_text_is_saved_and_read_back() {
    let (mut dice, start) = (Dice(7), with("FROM src.a", "distinct: true # kept\n"));
    let parts = ["SELECT 1", "\n", "\n", " ", "\t", "# x", "'", "-- a: b", "\r", "é", "|"];
    let mut saved = start.clone();
    for _ in 0..400 {
        let typed: String = (0..dice.below(7)).map(|_| parts[dice.below(parts.len())]).collect();
        let mut project = saved.clone();
        Arc::make_mut(project.interfaces.get_mut("q").unwrap()).datasets[0].sql = Some(Query::new(typed.as_str()));
        let mut files = (*saved.files).clone();
        files.extend(
            format::changes(&project, &saved).unwrap().into_iter().map(|it| (it.path, it.text.unwrap().into())),
        );
        saved = format::read(files);
        assert_eq!(saved.interfaces, project.interfaces, "{}", saved.files["interfaces/q.yaml"]);
        assert_eq!(saved.files["interfaces/q.yaml"].matches("# kept").count(), 1);
    }
}

#[test]
fn a_link_takes_the_functions_that_it_calls_and_changes_none_of_the_receiver_s() {
    let link = SharedInterface::of(&with("SELECT net(n) AS v FROM src.a", ""), "q", &[]).unwrap();
    let settings = link.project().settings;
    assert_eq!(Vec::from_iter(settings.functions.keys().chain(settings.variables.keys())), ["net", "half", "rate"]);
    assert_eq!(faults(&link.project()), [""; 0]);

    let mut own = project(&[("starwright.yaml", &SETTINGS.replace("x / 2", "x / 3"))]);
    link.add_to(&mut own).unwrap();
    let bodies = Vec::from_iter(["half", "half_2", "net_2"].map(|name| own.settings.functions[name].is.as_str()));
    assert_eq!(bodies, ["x / 3", "x / 2", "half_2(x) * $rate"]);
    assert_eq!((text(&own), faults(&own)), ("SELECT net_2(n) AS v FROM src.a", Vec::new()));
}

#[test]
fn no_run_of_words_breaks_the_analysis() {
    let words = "SELECT FROM WITH RECURSIVE x AS ( ( ) ) , , src.a src.b n id * . JOIN ON USING UNION BY NAME PIVOT UNPIVOT IN FOR \
        INTO EXCLUDE REPLACE RENAME COLUMNS VALUES [ ] { } : :: -> lambda net 1 'a' $rate ORDER GROUP SEMI NATURAL extract = DISTINCT";
    let (words, mut dice) = (Vec::from_iter(words.split(' ')), Dice(1));
    let starts = ["", "SELECT ", "FROM src.a ", "SELECT * FROM src.a x ", "PIVOT src.a ON ", "SELECT net("];
    let mut project = with("", "");
    for _ in 0..6000 {
        let rest = Vec::from_iter((0..dice.below(10)).map(|_| words[dice.below(words.len())])).join(" ");
        let closing = ")".repeat(rest.matches('(').count().saturating_sub(rest.matches(')').count()) + dice.below(2));
        let query = Query::new(format!("{}{rest}{closing}", starts[dice.below(starts.len())]));
        Arc::make_mut(project.interfaces.get_mut("q").unwrap()).datasets[0].sql = Some(query.clone());
        let flow = flow(&project, "q");
        assert!(flow.queries().all(|it| it.select.is_some()) || !flow.diagnostics.is_empty(), "{query:?}");
    }
}

#[test]
fn what_would_grow_without_end_is_refused() {
    let doubling = (1..60).map(|n| format!(", t{n} AS (SELECT *, * FROM t{})", n - 1)).collect::<String>();
    for (query, why) in [
        (format!("WITH t0 AS (FROM src.a){doubling} FROM t59"), "too complex"),
        (format!("SELECT {}1{} AS v", "(".repeat(100), ")".repeat(100)), "brackets open"),
        (format!("SELECT 1 AS v --{}", "x".repeat(300_000)), "longer than"),
    ] {
        assert!(faults(&with(&query, "")).join("\n").contains(why), "{why}");
    }
}
