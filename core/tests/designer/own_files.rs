//! Tests and strategies of the project's own, as files that are saved, renamed, merged and shared.

use starwright_core::design::edit::{
    ColumnEdit, DatastoreEdit, Edit, FunctionEdit, InterfaceEdit, LoadEdit, OptionEdit, Refactoring, RowList,
    SettingsEdit, StrategyEdit, TestEdit, TestRunEdit, Workspace, cell_text, edited,
};
use starwright_core::design::refactor::{breakage, rename_function, rename_variable};
use starwright_core::design::share::SharedInterface;
use starwright_core::format;
use starwright_core::project::{Files, Object, Project, Strategy};

use crate::merging::column;
use crate::shop::{faults, flow, project, shop};

const STRATEGY: &str = "options:
  by: {type: column, default: n}
  least: {type: INTEGER}
changes: |
  -- n only rises
  SELECT i.*, 'update' AS _op FROM incoming i JOIN stored s USING (id)
  WHERE {{i.by}} > {{ s.by }} + {{least}} AND i.date > DATE '2024-01-01' AND '{{by}}' <> ''
";
const TEST: &str = "interface: p
variables: {least: 2}
given:
  crm.p:
    # the only row
    - {id: 1, n: 1.50}
expect:
  - {id: 1, n: 2}
rejects:
  - {id: 2, _constraint: pk}
";
const FILES: [(&str, &str); 5] = [
    ("strategies/highest.yaml", STRATEGY),
    ("models/crm/p.yaml", "columns: {id: INTEGER, n: INTEGER}"),
    ("models/dw/p.yaml", "columns: {id: INTEGER, n: INTEGER, date: DATE}\nconstraints: {pk: {primary_key: [id]}}"),
    (
        "interfaces/p.yaml",
        "target: dw.p\nsources: {p: crm.p}\nmappings: {id: p.id, n: p.n, date: current_date}
load:\n  strategy: highest\n  options: {least: $least}\n",
    ),
    ("tests/rises.yaml", TEST),
];

fn rename(file: &str, new: &str) -> Edit {
    Edit::Refactor(Refactoring::Rename(Object::of_file(file).unwrap(), new.into()))
}

fn cell(list: RowList, row: usize, column: &str, text: &str) -> Edit {
    let edit = TestRunEdit::Cell { list, row, column: column.into(), text: text.into() };
    Edit::Test("rises".into(), TestEdit::Part(0, edit))
}

fn option(name: &str, edit: OptionEdit) -> Edit {
    Edit::Strategy("highest".into(), StrategyEdit::Option(name.into(), edit))
}

/// The files once these edits are saved, which must be sound and read back as they were meant.
fn saved(edits: Vec<Edit>) -> Files {
    let before = shop(&FILES);
    let after = edited(&before, Edit::Many(edits)).unwrap();
    let draft = format::changes(&after, &before).unwrap().into_iter().map(|it| (it.path, it.text)).collect();
    let read = format::read_drafted(Files::clone(&before.files), &draft);
    assert_eq!(faults(&read), [""; 0]);
    assert_eq!((&read.tests, &read.strategies, &read.interfaces), (&after.tests, &after.strategies, &after.interfaces));
    Files::clone(&read.files)
}

#[test]
fn a_saved_test_has_a_line_for_each_row_and_keeps_its_comments() {
    let add = Edit::Test("rises".into(), TestEdit::Part(0, TestRunEdit::AddRow(RowList::Expect)));
    let files = saved(vec![add, cell(RowList::Expect, 1, "id", "7"), cell(RowList::Expect, 1, "n", "null")]);
    assert_eq!(&*files["tests/rises.yaml"], TEST.replace("rejects:", "  - {id: 7, n: null}\nrejects:"));
    saved(vec![Edit::Test("rises".into(), TestEdit::AddRun)]);
}

#[test]
fn any_text_survives_a_cell_and_a_file() {
    for text in
        ["", " a ", "NULL", "null", "'a'", "'", "007", "1.50", "1e3", "-0", "true", "True", "a: b, [c] # d", "a\nb"]
    {
        let files = saved(vec![cell(RowList::Expect, 0, "n", &cell_text(Some(text)))]);
        let expected = format::read(files).tests["rises"].base.expect.clone().unwrap();
        assert_eq!(expected[0]["n"].0.as_deref(), Some(text));
    }
}

#[test]
fn a_saved_query_keeps_its_lines() {
    let files = saved(vec![Edit::AddStrategy("new".into())]);
    assert!(files["strategies/new.yaml"].starts_with("changes: |\n  SELECT *, 'insert' AS _op\n  FROM incoming"));
    for text in ["FROM stored\n\n  WHERE true", " FROM\nstored", "FROM\n\tstored \n\n", "FROM stored -- #\n-- a: b\n"] {
        saved(vec![Edit::Strategy("highest".into(), StrategyEdit::Changes(text.into()))]);
    }
    assert!(edited(&shop(&FILES), Edit::AddStrategy("Merge".into())).unwrap_err().contains("built-in"));
}

#[test]
fn renames_reach_into_tests_and_strategies() {
    let files = saved(vec![
        column("crm.p", "n", ColumnEdit::Rename("given_n".into())),
        column("dw.p", "n", ColumnEdit::Rename("top".into())),
        column("dw.p", "id", ColumnEdit::Rename("code".into())),
        column("dw.p", "date", ColumnEdit::Rename("seen on".into())),
        Edit::Datastore("dw.p".parse().unwrap(), DatastoreEdit::RenameConstraint("pk".into(), "one".into())),
        option("by", OptionEdit::Rename("rising".into())),
        rename("models/crm/p.yaml", "q"),
        rename("models/crm.yaml", "erp"),
        rename("interfaces/p.yaml", "load_p"),
    ]);
    let changes = &format::read(files.clone()).strategies["highest"].changes;
    assert!(changes.starts_with("-- n only rises\n") && changes.contains("USING (code)"), "{changes}");
    let condition = "{{i.rising}} > {{ s.rising }} + {{least}} AND i.\"seen on\" > DATE '2024-01-01' AND '{{by}}'";
    assert!(changes.contains(condition), "{changes}");
    assert!(files["interfaces/load_p.yaml"].contains("rising: top"));
    for line in
        ["interface: load_p", "erp.q:", "# the only row", "given_n: \"1.50\"", "{code: 1, top: 2}", "_constraint: one"]
    {
        assert!(files["tests/rises.yaml"].contains(line), "{line} in {}", files["tests/rises.yaml"]);
    }
    assert!(saved(vec![rename("strategies/highest.yaml", "top")])["interfaces/p.yaml"].contains("strategy: top"));
    assert_eq!(&*saved(vec![rename("tests/rises.yaml", "up")])["tests/up.yaml"], TEST);
    let mut renamed = shop(&FILES);
    rename_variable(&mut renamed, "least", "step").unwrap();
    assert_eq!(faults(&renamed), [""; 0]);
}

#[test]
fn a_renamed_column_leaves_the_words_of_sql_in_a_strategy() {
    let query = |column: &str| {
        format!(
            "SELECT * REPLACE (CAST({column} AS date) AS {column}), 'insert' AS _op FROM incoming \
             UNION ALL BY NAME (SELECT id, 'delete' AS _op FROM stored ORDER BY {column} NULLS LAST LIMIT 0)"
        )
    };
    for (old, written) in [("name", "name"), ("last", "last"), ("date", "date"), ("order", "\"order\"")] {
        let strategy = format!("options: {{least: {{type: INTEGER}}}}\nchanges: |-\n  {}", query(written));
        let target = format!("columns: {{id: INTEGER, {old}: DATE}}\nconstraints: {{pk: {{primary_key: [id]}}}}");
        let interface = "target: dw.p\nsources: {p: crm.p}\nmappings: {id: p.id}\nload: {strategy: highest}";
        let before = shop(&[(FILES[0].0, &strategy), FILES[1], (FILES[2].0, &target), (FILES[3].0, interface)]);
        let after = edited(&before, column("dw.p", old, ColumnEdit::Rename("group".into()))).unwrap();
        assert_eq!(after.strategies["highest"].changes, query("\"group\""));
    }
}

#[test]
fn a_strategy_is_among_the_callers_of_a_function() {
    let mut own = project(&[
        ("starwright.yaml", "format: 1\nname: q\nfunctions: {net: {of: [x], is: x / 2}}"),
        ("strategies/s.yaml", "changes: SELECT {{key}}, abs(net({{i.mapped}})) AS net FROM incoming i"),
    ]);
    let removal = Edit::Settings(SettingsEdit::Function("net".into(), FunctionEdit::Remove));
    assert!(edited(&own, removal).unwrap_err().contains("strategies/s.yaml calls `net`"));
    assert!(rename_function(&mut own, "net", "abs").unwrap_err().contains("strategies/s.yaml calls DuckDB's `abs`"));
    rename_function(&mut own, "net", "half").unwrap();
    assert_eq!(own.strategies["s"].changes, "SELECT {{key}}, abs(half({{i.mapped}})) AS net FROM incoming i");
}

#[test]
fn a_column_that_a_shared_query_names_is_not_renamed_under_another_table() {
    let other = FILES[3].1.replace("dw.p", "dw.q");
    let both = shop(&[&FILES[..], &[("models/dw/q.yaml", FILES[2].1), ("interfaces/q.yaml", &other)]].concat());
    let refusal = edited(&both, column("dw.p", "id", ColumnEdit::Rename("code".into()))).unwrap_err();
    assert!(refusal.contains("`q` uses it too"), "{refusal}");
    assert_eq!(faults(&edited(&both, column("dw.p", "n", ColumnEdit::Rename("top".into()))).unwrap()), [""; 0]);
}

#[test]
fn deletes_take_tests_along_and_show_what_loses_its_strategy() {
    let (before, delete) = (shop(&FILES), |file| Edit::Refactor(Refactoring::Delete(Object::of_file(file).unwrap())));
    assert!(!saved(vec![delete("interfaces/p.yaml")]).contains_key("tests/rises.yaml"));
    let broken = breakage(&before, &edited(&before, delete("strategies/highest.yaml")).unwrap());
    assert_eq!(Vec::from_iter(broken.iter().map(|it| it.message.as_str())), ["there is no strategy `highest`"]);
}

#[test]
fn only_the_query_and_the_options_are_logic() {
    let logic = |edit: Edit| flow(&edited(&shop(&FILES), edit).unwrap(), "p").fingerprint();
    let changes = |from: &str, to: &str| {
        let text = shop(&FILES).strategies["highest"].changes.replace(from, to);
        Edit::Strategy("highest".into(), StrategyEdit::Changes(text))
    };
    let set = |name: &str, text: &str| {
        Edit::Interface("p".into(), InterfaceEdit::Load(LoadEdit::Option(name.into(), text.into())))
    };
    let same = [
        rename("strategies/highest.yaml", "top"),
        option("by", OptionEdit::Rename("x".into())),
        changes("WHERE", "-- a\n where"),
    ];
    let usual = logic(Edit::Many(Vec::new()));
    assert!(same.into_iter().all(|edit| logic(edit) == usual));
    assert!(
        [changes(" > {{ s", " >= {{ s"), set("least", "5"), set("by", "id")]
            .into_iter()
            .all(|edit| logic(edit) != usual)
    );
}

#[test]
fn trying_a_built_in_strategy_loses_no_option() {
    let load = |edit| Edit::Interface("p".into(), InterfaceEdit::Load(edit));
    let mut workspace = Workspace::default();
    workspace.receive(Files::clone(&shop(&FILES).files));
    workspace.apply(load(LoadEdit::Strategy(Strategy::Merge)), None).unwrap();
    assert_eq!(faults(workspace.project()), [""; 0]);
    workspace.apply(load(LoadEdit::OwnStrategy("highest".into())), None).unwrap();
    assert!(workspace.draft().is_empty(), "{:?}", workspace.draft());
}

#[test]
fn two_editors_are_asked_only_about_what_both_changed() {
    let merged = |mine: Vec<Edit>, theirs: Vec<Edit>| {
        let mut workspace = Workspace::default();
        workspace.receive(Files::clone(&shop(&FILES).files));
        workspace.apply(Edit::Many(mine), None).unwrap();
        workspace.receive(saved(theirs));
        (Project::clone(workspace.project()), Vec::from_iter(workspace.conflicts().iter().map(|it| it.subject.clone())))
    };
    let mine = vec![cell(RowList::Expect, 0, "n", "3"), option("least", OptionEdit::Default("4".into()))];
    let theirs = vec![
        cell(RowList::Given("crm.p".parse().unwrap()), 0, "n", "9"),
        option("by", OptionEdit::Description("theirs".into())),
        rename("strategies/highest.yaml", "top"),
        column("dw.p", "n", ColumnEdit::Rename("top".into())),
    ];
    let (project, conflicts) = merged(mine.clone(), theirs);
    assert_eq!((faults(&project), conflicts), (Vec::new(), Vec::new()));
    let [test, strategy] = [Object::Test("rises".into()), Object::Strategy("top".into())]
        .map(|it| format::text_of(&project, &it).unwrap());
    assert!(test.contains("{id: 1, n: 9}") && test.contains("{id: 1, top: 3}"), "{test}");
    assert!(strategy.contains("description: theirs") && strategy.contains("default: \"4\""), "{strategy}");
    assert_eq!(merged(mine, vec![cell(RowList::Expect, 0, "n", "4")]).1, ["the expected rows in `rises`"]);
}

#[test]
fn a_link_carries_the_strategy_and_no_test() {
    let link = SharedInterface::of(&shop(&FILES), "p", &[]).unwrap().encode().unwrap();
    let shared = SharedInterface::decode(&link).unwrap();
    assert_eq!((faults(&shared.project()), shared.project().tests.len()), (Vec::new(), 0));
    assert_eq!(flow(&shared.project(), "p").fingerprint(), flow(&shop(&FILES), "p").fingerprint());
    for (own, used) in [(STRATEGY, "highest"), ("changes: FROM stored", "highest_2")] {
        let mut mine = project(&[("starwright.yaml", "format: 1\nname: mine"), ("strategies/highest.yaml", own)]);
        let before = mine.strategies["highest"].clone();
        let added = shared.add_to(&mut mine).unwrap();
        assert_eq!(mine.interfaces[&added.interface].load.own_strategy(), Some(used));
        assert_eq!((faults(&mine), &mine.strategies["highest"]), (Vec::new(), &before));
    }
}
