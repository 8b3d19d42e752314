use super::*;
use crate::design::edit::edited;
use crate::design::part::Part;
use crate::diagnostic::Place;
use crate::format;
use crate::project::Files;

const SALES: &str = "interfaces/sales.yaml";

fn files() -> Files {
    let sales = "target: dw.sales\nsources: {o: src.orders, l: src.lines}\n\
        joins: [{left: o, right: l, condition: o.id = l.order_id}]\n\
        filters: [l.amount > 0, status <> 'status']\nmappings: {amount: l.amount}\nload: {strategy: replace}\n";
    let files = [
        ("starwright.yaml", "format: 1\nname: shop\n"),
        ("models/src.yaml", "files: data\n"),
        ("models/dw.yaml", "schema: dw\n"),
        ("models/src/orders.yaml", "columns: {id: INTEGER, status: VARCHAR, Ship To: VARCHAR}\n"),
        ("models/src/lines.yaml", "columns: {id: INTEGER, order_id: INTEGER, amount: 'DECIMAL(9,2)'}\n"),
        ("models/dw/sales.yaml", "columns: {id: INTEGER, ship_to: VARCHAR, amount: 'DECIMAL(9,2)'}\n"),
        (SALES, sales),
    ];
    files.into_iter().map(|(path, text)| (path.to_owned(), text.into())).collect()
}

pub(crate) fn shop() -> (Project, Site) {
    (format::read(files()), Site { interface: "sales".to_owned(), dataset: 0 })
}

fn column(datastore: &str, name: &str, edit: ColumnEdit) -> Edit {
    Edit::Datastore(datastore.parse().unwrap(), DatastoreEdit::Column(name.to_owned(), edit))
}

fn workspace() -> Workspace {
    let mut workspace = Workspace::default();
    workspace.receive(files());
    workspace
}

#[test]
fn bad_and_taken_names_are_refused() {
    let (project, _) = shop();
    assert!(edited(&project, Edit::AddInterface("a/b".into())).unwrap_err().contains("can't hold"));
    assert!(edited(&project, Edit::AddInterface("SALES".into())).unwrap_err().contains("taken"));
    assert!(edited(&project, column("dw.sales", "id", ColumnEdit::Rename("Amount".into()))).is_err());
}

#[test]
fn a_removed_source_takes_its_uses_and_places_along() {
    let (project, site) = shop();
    let places = [(Part::Filter(0).key(0), [1, 1]), (Part::Filter(1).key(0), [2, 2]), ("l".into(), [3, 3])];
    let edits = vec![Edit::Place("sales".into(), places.into()), site.edit(DatasetEdit::RemoveSource("l".into()))];
    let project = edited(&project, Edit::Many(edits)).unwrap();
    let dataset = site.find(&project).unwrap();
    assert!(dataset.joins.is_empty() && dataset.mappings.is_empty());
    assert_eq!(dataset.filters, ["status <> 'status'"]);
    assert_eq!(*project.layouts["sales"], [(Part::Filter(0).key(0), [2, 2])].into());
}

#[test]
fn one_more_condition_keeps_the_meaning_of_the_old_one() {
    let (project, site) = shop();
    let equate = site.edit(DatasetEdit::Equate([("l".into(), "l.id".into()), ("o".into(), "o.id".into())]));
    let either = site.edit(DatasetEdit::SetJoinCondition(0, "a or b".into()));
    let project = edited(&project, Edit::Many(vec![either, equate.clone(), equate])).unwrap();
    assert_eq!(site.find(&project).unwrap().joins[0].condition, "(a or b) AND l.id = o.id");
}

#[test]
fn mapping_by_name_does_not_guess_between_sources() {
    let (project, site) = shop();
    let project = edited(&project, site.edit(DatasetEdit::MapByName(None))).unwrap();
    let mappings = &site.find(&project).unwrap().mappings;
    assert_eq!((mappings.get("id"), mappings["ship_to"].as_str()), (None, "o.\"Ship To\""));
    assert!(edited(&project, site.edit(DatasetEdit::MapByName(None))).unwrap_err().contains("`id`"));
}

#[test]
fn a_rename_follows_the_column_and_remembers_its_name() {
    let (project, site) = shop();
    let edits = vec![
        column("src.orders", "status", ColumnEdit::Rename("state".into())),
        column("dw.sales", "amount", ColumnEdit::Key(true)),
        column("dw.sales", "amount", ColumnEdit::Rename("sum".into())),
        column("dw.sales", "sum", ColumnEdit::Rename("total".into())),
    ];
    let project = edited(&project, Edit::Many(edits)).unwrap();
    let (dataset, (_, target)) = (site.find(&project).unwrap(), site.target(&project).unwrap());
    assert_eq!((dataset.filters[1].as_str(), dataset.mappings["total"].as_str()), ("state <> 'status'", "l.amount"));
    assert_eq!(target.columns["total"].also_named, ["amount"]);
    assert_eq!(target.load_key(), ["total"]);
}

#[test]
fn a_column_goes_with_its_mapping_but_not_while_it_is_read() {
    let (project, site) = shop();
    assert!(edited(&project, column("src.lines", "amount", ColumnEdit::Remove)).unwrap_err().contains("`sales`"));
    let project = edited(&project, column("dw.sales", "amount", ColumnEdit::Remove)).unwrap();
    assert!(site.find(&project).unwrap().mappings.is_empty());
}

#[test]
fn typing_is_one_undo_step_and_no_change_is_none() {
    let (mut workspace, (_, site)) = (workspace(), shop());
    workspace.apply(site.edit(DatasetEdit::SetFilter(0, "l.amount > 0".into())), None).unwrap();
    assert!(!workspace.can_undo());
    for text in ["t", "true"] {
        workspace.apply(site.edit(DatasetEdit::SetFilter(0, text.into())), Some(Place::new(SALES))).unwrap();
    }
    workspace.undo();
    assert!(!workspace.can_undo() && workspace.draft().is_empty());
    workspace.redo();
    assert_eq!(site.find(workspace.project()).unwrap().filters[0], "true");
}

#[test]
fn undo_outlives_a_change_on_disk_but_never_takes_it_back() {
    let (mut workspace, (_, site)) = (workspace(), shop());
    workspace.apply(column("dw.sales", "ship_to", ColumnEdit::Remove), None).unwrap();
    workspace.mark_saved(&workspace.draft());
    workspace.apply(site.edit(DatasetEdit::RemoveFilter(0)), None).unwrap();
    let theirs = [
        ("models/dw/sales.yaml", "columns: {amount: DOUBLE}\n"),
        ("interfaces/new.yaml", "distinct: true"),
        ("plans/nightly.yaml", "retries: 1"),
    ];
    let mut disk = workspace.disk().clone();
    disk.extend(theirs.map(|(path, text)| (path.to_owned(), text.into())));
    workspace.receive(disk);

    workspace.undo();
    assert_eq!(site.find(workspace.project()).unwrap().filters.len(), 2);
    assert!(workspace.draft().is_empty());
    workspace.redo();
    assert_eq!(workspace.draft().keys().collect::<Vec<_>>(), [SALES]);
    assert!(workspace.project().interfaces["new"].distinct);
}

#[test]
fn a_renamed_alias_keeps_its_place() {
    let (project, site) = shop();
    let place = Edit::Place("sales".into(), [("l".into(), [3, 3])].into());
    let rename = site.edit(DatasetEdit::RenameAlias("l".into(), "line".into()));
    let project = edited(&project, Edit::Many(vec![place, rename])).unwrap();
    assert_eq!(site.find(&project).unwrap().joins[0].condition, "o.id = line.order_id");
    assert_eq!(*project.layouts["sales"], [("line".into(), [3, 3])].into());
    assert!(edited(&project, Edit::Tidy(site)).unwrap().layouts.is_empty());
}

#[test]
fn a_dataset_that_becomes_the_first_keeps_its_places_and_loses_no_words() {
    let (project, _) = shop();
    let (second, combine) =
        (Site { interface: "sales".into(), dataset: 1 }, |edit| Edit::Combine("sales".into(), edit));
    let edits = vec![
        combine(CombineEdit::Add),
        second.edit(DatasetEdit::SetOperator(crate::project::SetOperator::Except)),
        second.edit(DatasetEdit::Describe("Returns.".into())),
        Edit::Place("sales".into(), [("o".into(), [1, 1]), ("target.1".into(), [2, 2])].into()),
        combine(CombineEdit::Raise(1)),
    ];
    let after = edited(&project, Edit::Many(edits)).unwrap();
    assert_eq!(*after.layouts["sales"], [("source.1.o".into(), [1, 1]), ("target.0".into(), [2, 2])].into());
    assert_eq!(second.find(&after).unwrap().operator.word(), "except");
    assert_eq!(after.interfaces["sales"].description, "Returns.");
    assert!(edited(&project, combine(CombineEdit::Remove(0))).is_err());
}

#[test]
fn a_renamed_variable_is_renamed_where_it_is_used() {
    let (project, site) = shop();
    let variable = |edit| Edit::Settings(SettingsEdit::Variable("new_variable".into(), edit));
    let filter = site.edit(DatasetEdit::SetFilter(0, "l.amount > $new_variable".into()));
    let project = edited(&project, Edit::Many(vec![Edit::Settings(SettingsEdit::AddVariable), filter])).unwrap();
    assert!(edited(&project, variable(VariableEdit::Rename("a b".into()))).is_err());
    let project = edited(&project, variable(VariableEdit::Rename("$least".into()))).unwrap();
    assert_eq!(site.find(&project).unwrap().filters[0], "l.amount > $least");
}
