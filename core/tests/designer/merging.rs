//! One editor's workspace, against changes on disk.

use starwright_core::design::edit::{
    ColumnEdit, DatasetEdit, DatastoreEdit, Edit, InterfaceEdit, LoadEdit, News, Refactoring, Side, Site, Workspace,
};
use starwright_core::format;
use starwright_core::project::{Column, Files, JoinKind, Missing, Object, OnChange, Project, Strategy};
use starwright_core::types::DataType;

use crate::shop::{faults, shop};

pub fn dataset(edit: DatasetEdit) -> Edit {
    Site { interface: "sales".into(), dataset: 0 }.edit(edit)
}

pub fn map(column: &str, expression: &str) -> Edit {
    dataset(DatasetEdit::Map { column: column.into(), expression: expression.into() })
}

pub fn column(datastore: &str, name: &str, edit: ColumnEdit) -> Edit {
    Edit::Datastore(datastore.parse().unwrap(), DatastoreEdit::Column(name.into(), edit))
}

pub fn new_column(name: &str, expression: &str) -> Edit {
    let add = DatastoreEdit::AddColumn(name.into(), Column::new(DataType::text()));
    Edit::Many(vec![Edit::Datastore("dw.sales".parse().unwrap(), add), map(name, expression)])
}

pub fn delete_column(name: &str) -> Edit {
    Edit::Refactor(Refactoring::DeleteColumn("dw.sales".parse().unwrap(), name.into()))
}

fn rename(datastore: &str, old: &str, new: &str) -> Edit {
    column(datastore, old, ColumnEdit::Rename(new.into()))
}

fn rename_object(file: &str, new: &str) -> Edit {
    Edit::Refactor(Refactoring::Rename(Object::of_file(file).unwrap(), new.into()))
}

fn load(edit: LoadEdit) -> Edit {
    Edit::Interface("sales".into(), InterfaceEdit::Load(edit))
}

fn describe(text: &str) -> Edit {
    Edit::Interface("sales".into(), InterfaceEdit::Describe(text.into()))
}

fn editor(project: &Project, edits: &[Edit]) -> Workspace {
    let mut workspace = Workspace::default();
    workspace.receive(Files::clone(&project.files));
    edits.iter().for_each(|edit| workspace.apply(edit.clone(), None).unwrap());
    workspace
}

fn after(edits: &[Edit]) -> Workspace {
    editor(&shop(&[]), edits)
}

/// My workspace, once their edits have been saved.
fn meeting(mine: &[Edit], theirs: &[Edit]) -> Workspace {
    let mut workspace = after(mine);
    workspace.receive(after(theirs).files());
    workspace
}

fn texts(workspace: &Workspace) -> Vec<Option<String>> {
    let project = format::read(workspace.files());
    project.objects().map(|it| format::text_of(&project, &it).map(|text| it.file() + &text)).collect()
}

fn save(workspace: &mut Workspace) {
    workspace.mark_saved(&workspace.draft());
}

fn write(workspace: &mut Workspace, path: &str, text: &str) {
    let mut disk = workspace.disk().clone();
    disk.insert(path.to_owned(), text.into());
    workspace.receive(disk);
}

#[test]
fn changes_to_different_things_both_stay() {
    let note = |name| column("dw.sales", name, ColumnEdit::Describe("noted".into()));
    let filter = |text: &str| dataset(DatasetEdit::AddFilter(text.into()));
    let alias = dataset(DatasetEdit::RenameAlias("c".into(), "buyer".into()));
    let condition = dataset(DatasetEdit::SetJoinCondition(1, "c.id = o.id".into()));
    // The third is the first as it would be made after the second.
    let cases = [
        (map("customer", "upper(name)"), describe("theirs"), None),
        (note("amount"), column("dw.sales", "amount", ColumnEdit::Require(true)), None),
        (new_column("a", "o.status"), new_column("b", "c.name"), None),
        (filter("o.id > 1"), filter("o.id < 9"), None),
        (filter("o.id > 1"), dataset(DatasetEdit::SetFilter(0, "status <> 'gone'".into())), None),
        (condition, dataset(DatasetEdit::SetJoinKind(1, JoinKind::Inner)), None),
        (load(LoadEdit::Missing(Missing::Delete)), load(LoadEdit::MaxRejects("5".into())), None),
        (note("customer"), rename("dw.sales", "customer", "buyer"), Some(note("buyer"))),
        (map("customer", "'x'"), rename("dw.sales", "customer", "buyer"), Some(map("buyer", "'x'"))),
        (filter("o.status > 'a'"), rename("crm.orders", "status", "state"), Some(filter("o.state > 'a'"))),
        (map("customer", "c.id"), alias, Some(map("customer", "buyer.id"))),
        (
            describe("mine"),
            rename_object("interfaces/sales.yaml", "facts"),
            Some(Edit::Interface("facts".into(), InterfaceEdit::Describe("mine".into()))),
        ),
        (
            note("amount"),
            rename_object("models/dw.yaml", "mart"),
            Some(column("mart.sales", "amount", ColumnEdit::Describe("noted".into()))),
        ),
    ];
    for (first, second, again) in cases {
        let expected = texts(&after(&[second.clone(), again.clone().unwrap_or(first.clone())]));
        let merged = meeting(std::slice::from_ref(&first), std::slice::from_ref(&second));
        assert_eq!((merged.conflicts(), texts(&merged)), (&[][..], expected.clone()), "{first:?}");
        let swapped = meeting(&[second], std::slice::from_ref(&first));
        assert_eq!(swapped.conflicts(), [], "{first:?}");
        assert!(again.is_none() || texts(&swapped) == expected, "{first:?}");
    }
}

#[test]
fn a_conflict_is_only_what_both_changed() {
    let (mine, theirs) = ([describe("mine"), map("customer", "'a'")], [new_column("b", "'b'"), map("customer", "'b'")]);
    let mut workspace = meeting(&mine, &theirs);
    let [conflict] = workspace.conflicts() else { panic!("{:?}", workspace.conflicts()) };
    assert_eq!(conflict.subject, "the mapping of `customer` in `sales`");
    assert_eq!([conflict.mine.as_deref(), conflict.theirs.as_deref()], [Some("'a'"), Some("'b'")]);
    workspace.settle(Side::Theirs);
    assert_eq!(texts(&workspace), texts(&after(&[&theirs[..], &mine[..1]].concat())));
    workspace.undo();
    assert_eq!(texts(&workspace), texts(&after(&[&theirs[..], &mine[..]].concat())));
    while workspace.can_undo() {
        workspace.undo();
    }
    assert!(workspace.draft().is_empty() && !workspace.has_news());
}

#[test]
fn an_edit_that_spans_files_stays_or_goes_whole() {
    let pairs = [
        (delete_column("customer"), map("customer", "upper(name)")),
        (delete_column("amount"), column("dw.sales", "amount", ColumnEdit::Require(true))),
        (load(LoadEdit::Strategy(Strategy::Snapshot)), load(LoadEdit::Strategy(Strategy::Append))),
        (rename("dw.sales", "customer", "buyer"), rename("dw.sales", "customer", "client")),
        (rename("dw.sales", "customer", "buyer"), delete_column("customer")),
        (dataset(DatasetEdit::RemoveSource("c".into())), map("customer", "upper(c.name)")),
    ];
    for (mine, theirs) in pairs.iter().flat_map(|(a, b)| [(a, b), (b, a)]) {
        let [mine, theirs] = [mine, theirs].map(std::slice::from_ref);
        for (winner, edit) in [(Side::Theirs, theirs), (Side::Mine, mine)] {
            let mut workspace = meeting(mine, theirs);
            assert!(!workspace.conflicts().is_empty(), "{mine:?} {theirs:?}");
            workspace.settle(winner);
            assert_eq!(texts(&workspace), texts(&after(edit)), "{winner:?} of {mine:?} {theirs:?}");
        }
    }
}

#[test]
fn a_new_mapping_conflicts_with_the_removal_of_its_column() {
    let unmapped = after(&[map("customer", "")]);
    let [mut mine, theirs] = [map("customer", "name"), delete_column("customer")]
        .map(|edit| editor(&format::read(unmapped.files()), &[edit]));
    let expected = texts(&mine);
    mine.receive(theirs.files());
    assert_eq!(mine.conflicts().len(), 1);
    mine.settle(Side::Mine);
    assert_eq!(texts(&mine), expected);
}

#[test]
fn a_new_column_goes_with_its_mapping_even_after_a_reload() {
    let before = after(&[new_column("note", "o.status")]);
    let mut workspace = after(&[Edit::Refactor(Refactoring::Delete(Object::Interface("sales".into())))]);
    save(&mut workspace);
    workspace.restore(before.unsaved(before.changes().unwrap()), before.saves().clone());
    assert_eq!(workspace.casualties(Side::Theirs), ["the column `note` in `dw.sales`"]);
    workspace.settle(Side::Theirs);
    assert!(workspace.draft().is_empty());
}

#[test]
fn other_files_arrive_while_a_conflict_waits() {
    let mut workspace = meeting(&[describe("mine")], &[describe("theirs")]);
    write(&mut workspace, "interfaces/new.yaml", "distinct: true");
    assert!(workspace.project().interfaces["new"].distinct);
    assert_eq!(workspace.conflicts().len(), 1);
}

#[test]
fn undo_outlives_a_file_that_is_broken_and_mended() {
    for path in ["interfaces/revenue.yaml", "interfaces/sales.yaml"] {
        let mut workspace = after(&[describe("mine")]);
        let sound = workspace.disk()[path].to_string();
        write(&mut workspace, path, "target: [");
        write(&mut workspace, path, &sound);
        assert_eq!((workspace.conflicts().len(), workspace.draft().len()), (0, 1));
        workspace.undo();
        assert!(workspace.draft().is_empty());
    }
}

#[test]
fn undo_leaves_what_someone_has_changed_since_and_says_so() {
    let mut workspace = after(&[map("customer", "'a'"), describe("mine")]);
    save(&mut workspace);
    workspace.receive(editor(workspace.saved(), &[describe("theirs")]).files());
    let [News::Overwritten(lost)] = &workspace.take_news()[..] else { panic!("nobody was told") };
    assert_eq!(lost.subjects, ["the description in `sales`"]);
    workspace.undo();
    assert!(matches!(&workspace.take_news()[..], [News::Refused(why)] if why.contains("the description")));
    workspace.undo();
    assert_eq!(texts(&workspace), texts(&after(&[describe("theirs")])));
    workspace.put_back(lost);
    assert_eq!(texts(&workspace), texts(&after(&[describe("mine")])));
}

#[test]
fn an_undo_after_a_save_gives_the_file_back_as_it_was() {
    let text = "# Owned by finance\ntarget:   dw.revenue\nsources: {s: dw.sales}\nmappings:\n  customer: s.customer  # legal\n  \
        revenue: sum(amount)\nload: {strategy: replace}\n";
    let project = shop(&[("interfaces/revenue.yaml", text)]);
    let edits = [
        Edit::Refactor(Refactoring::Delete(Object::Interface("revenue".into()))),
        Edit::Refactor(Refactoring::Delete(Object::Model("dw".into()))),
        Edit::Interface("revenue".into(), InterfaceEdit::Unmap("customer".into())),
        rename("dw.sales", "customer", "buyer"),
    ];
    for edit in edits {
        let mut workspace = editor(&project, &[edit]);
        save(&mut workspace);
        workspace.undo();
        assert_eq!(workspace.files(), *project.files);
        let mut reloaded = editor(workspace.saved(), &[]);
        reloaded.restore(workspace.unsaved(workspace.changes().unwrap()), workspace.saves().clone());
        assert_eq!(reloaded.files(), *project.files);
    }
}

#[test]
fn a_column_that_an_undo_brought_back_keeps_its_name_through_a_rename() {
    let mut workspace = after(&[delete_column("customer")]);
    save(&mut workspace);
    workspace.undo();
    workspace.apply(rename("dw.sales", "customer", "buyer"), None).unwrap();
    assert_eq!(workspace.project().datastores[&"dw.sales".parse().unwrap()].columns["buyer"].also_named, ["customer"]);
}

#[test]
fn a_table_may_exchange_and_reuse_names() {
    let swap =
        [("customer", "x"), ("amount", "customer"), ("x", "amount")].map(|(old, new)| rename("dw.sales", old, new));
    let reuse = [
        rename("dw.sales", "customer", "buyer"),
        new_column("new_column", "1"),
        rename("dw.sales", "new_column", "customer"),
    ];
    for (edits, expected) in [(swap, "amount"), (reuse, "new_column")] {
        let workspace = after(&edits);
        assert_eq!(
            workspace.project().datastores[&"dw.sales".parse().unwrap()].columns["customer"].also_named,
            [expected]
        );
        assert!(faults(workspace.project()).iter().all(|it| !it.contains("names both")));
    }
}

#[test]
fn a_choice_and_back_is_no_change() {
    let strategy = |it| load(LoadEdit::Strategy(it));
    let kind = |it| dataset(DatasetEdit::SetJoinKind(1, it));
    let target = |it: &str| Edit::Interface("sales".into(), InterfaceEdit::SetTarget(it.parse().ok()));
    let on_change = |it| column("dw.sales", "customer", ColumnEdit::OnChange(it));
    let mut rounds = vec![
        vec![
            strategy(Strategy::Replace),
            strategy(Strategy::Snapshot),
            strategy(Strategy::Append),
            strategy(Strategy::Merge),
        ],
        vec![kind(JoinKind::Cross), kind(JoinKind::Left)],
        vec![load(LoadEdit::Missing(Missing::Close)), load(LoadEdit::Missing(Missing::Keep))],
        vec![target(""), target("dw.sales")],
        vec![on_change(OnChange::AddRow), on_change(OnChange::Overwrite)],
    ];
    rounds.extend(Strategy::BUILT_IN.iter().map(|it| vec![strategy(*it), strategy(Strategy::Merge)]));
    let start = [load(LoadEdit::Lookback("3 days".into())), load(LoadEdit::Slice("month".into()))];
    for round in rounds {
        let mut workspace = after(&start);
        for edit in &round {
            workspace.apply(edit.clone(), None).unwrap();
            workspace.apply(describe(&format!("{edit:?}")), None).unwrap();
            save(&mut workspace);
        }
        workspace.apply(describe(""), None).unwrap();
        assert_eq!(texts(&workspace), texts(&after(&start)), "{round:?}");
    }
    let mut workspace = after(&[&start[..], &[strategy(Strategy::Replace), strategy(Strategy::Merge)]].concat());
    workspace.undo();
    workspace.apply(strategy(Strategy::Merge), None).unwrap();
    assert_eq!(texts(&workspace), texts(&after(&start)));
}
