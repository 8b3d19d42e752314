use super::*;
use crate::design::edit::{ColumnEdit, DatastoreEdit, Edit, InterfaceEdit, Workspace, edited};
use crate::flow::{Flow, Values};
use crate::format;
use crate::project::{Files, Missing, Role, SiblingOrder, Strategy};

fn files() -> Files {
    let sales = "columns: {id: INTEGER, customer_id: INTEGER, payer_customer_id: INTEGER, category: VARCHAR, \
        updated_at: TIMESTAMP, sold_at: TIMESTAMP, is_gift: BOOLEAN, Pay Method: VARCHAR, amount: 'DECIMAL(9,2)'}";
    let files = [
        ("starwright.yaml", "format: 1\nname: shop\n"),
        ("models/src.yaml", "files: data\n"),
        ("models/src/customers.yaml", "columns: {Full Name: VARCHAR, id: INTEGER, city: VARCHAR, modified: DATE}"),
        ("models/src/categories.yaml", "columns: {label: VARCHAR, category_key: INTEGER}"),
        ("models/src/stores.yaml", "columns: {town: VARCHAR, size: INTEGER}"),
        ("models/src/sales.yaml", sales),
    ];
    files.into_iter().map(|(path, text)| (path.to_owned(), text.into())).collect()
}

fn proposed(project: &Project, source: &str, shape: TableKind) -> Recipe {
    Recipe::propose(project, &DatastoreRef::new("src", source), shape).unwrap()
}

/// What comes of it has no errors.
fn edited_soundly(project: &Project, edit: Edit) -> Project {
    let project = edited(project, edit).unwrap();
    assert_eq!(crate::check::structure(&project), []);
    for name in project.interfaces.keys() {
        assert_eq!(Flow::analyse(&project, name, &Values::default()).diagnostics, [], "{name}");
    }
    project
}

fn made(project: &Project, recipe: Recipe) -> Project {
    edited_soundly(project, Edit::Make(recipe.into()))
}

fn with(sources: &[(&str, TableKind)]) -> Project {
    let make =
        |project: Project, (source, shape): &(&str, TableKind)| made(&project, proposed(&project, source, *shape));
    sources.iter().fold(format::read(files()), make)
}

fn table<'a>(project: &'a Project, name: &str) -> &'a Datastore {
    &project.datastores[&DatastoreRef::new("dw", name)]
}

fn columns(project: &Project, name: &str) -> String {
    table(project, name).columns.keys().cloned().collect::<Vec<_>>().join(" ")
}

#[test]
fn a_dimension_gets_keys_history_and_its_time_of_change() {
    let project = with(&[("customers", TableKind::Dimension)]);
    assert_eq!(columns(&project, "dim_customer"), "customer_key full_name id city valid_from valid_to is_current");
    assert_eq!(table(&project, "dim_customer").load_key(), ["id"]);
    assert_eq!(table(&project, "dim_customer").columns["city"].on_change, OnChange::AddRow);
    assert_eq!(project.interfaces["dim_customer"].load.changed_on.as_deref(), Some("customers.modified"));
}

#[test]
fn without_history_there_are_no_versions_and_names_never_clash() {
    let project = with(&[("categories", TableKind::Dimension)]);
    let mut recipe = proposed(&project, "categories", TableKind::Dimension);
    recipe.keep_history(false);
    assert_eq!(columns(&made(&project, recipe), "dim_category_2"), "category_2_key label category_key");
    assert!(columns(&project, "dim_category").starts_with("category_sk label category_key valid_from"));
}

#[test]
fn a_fact_looks_up_each_role_as_of_its_date_and_brings_the_calendar() {
    let project =
        with(&[("customers", TableKind::Dimension), ("stores", TableKind::Dimension), ("sales", TableKind::Fact)]);
    assert_eq!(
        columns(&project, "fact_sales"),
        "id customer_key payer_customer_key sold_date_key category updated_at sold_at is_gift pay_method amount"
    );
    let fact = &project.interfaces["fact_sales"];
    let lookups = &fact.datasets[0].lookups;
    assert_eq!(lookups["payer_customer"].matches["id"], "sales.payer_customer_id");
    assert_eq!(lookups["customer"].at.as_deref(), Some("sales.sold_at"));
    assert_eq!(lookups["sold_date"].matches["date"], "CAST(sales.sold_at AS DATE)");
    assert_eq!((&lookups["sold_date"].at, fact.load.strategy), (&None, Some(Strategy::Merge)));
}

#[test]
fn lookups_can_be_declined_and_chosen() {
    let project = with(&[("customers", TableKind::Dimension), ("stores", TableKind::Dimension)]);
    let mut recipe = proposed(&project, "sales", TableKind::Fact);
    recipe.change_links(|links| links.iter_mut().for_each(|link| link.is_used = link.dimension.name == "dim_store"));
    assert!(edited(&project, Edit::Make(recipe.clone().into())).unwrap_err().contains("holds `town`"));
    recipe.change_links(|links| links.iter_mut().for_each(|link| link.matches[0] = Some("category".into())));
    recipe.columns["id"] = Treatment::LeftOut;
    let project = made(&project, recipe);
    assert!(columns(&project, "fact_sales").starts_with("store_key customer_id payer_customer_id updated_at"));
    assert_eq!(project.interfaces["fact_sales"].load.strategy, Some(Strategy::Replace));
    assert_eq!(setup::calendar_of(&project), None);
}

#[test]
fn a_fact_looks_flags_up_as_its_junk_dimension_keeps_them() {
    let project = with(&[("sales", TableKind::Junk), ("sales", TableKind::Fact)]);
    assert_eq!(columns(&project, "dim_sale_flags"), "sale_flags_key is_gift pay_method");
    let kept = &project.interfaces["dim_sale_flags"].datasets[0].mappings;
    assert_eq!(kept["is_gift"], "coalesce(CAST(sales.is_gift AS VARCHAR), 'Not given')");
    assert_eq!(project.interfaces["fact_sales"].datasets[0].lookups["sale_flags"].matches, *kept);
    assert!(!columns(&project, "fact_sales").contains("is_gift"));
}

#[test]
fn a_lookup_added_by_hand_matches_as_a_proposed_one_does() {
    let project = with(&[("customers", TableKind::Dimension), ("sales", TableKind::Junk), ("sales", TableKind::Fact)]);
    let dataset = &project.interfaces["fact_sales"].datasets[0];
    for alias in ["customer", "sale_flags"] {
        let made = &dataset.lookups[alias];
        let by_hand =
            crate::design::propose::lookup(&project, dataset, &made.datastore, crate::design::propose::Clue::None);
        assert_eq!((&by_hand.matches, &by_hand.at), (&made.matches, &made.at), "{alias}");
    }
}

#[test]
fn a_fact_finds_its_key_where_the_source_is_named_for_its_file_too() {
    for (source, has_key) in [("export_invoices", true), ("export_invoice_lines", false)] {
        let mut files = files();
        files.insert(format!("models/src/{source}.yaml"), "columns: {InvoiceId: INTEGER, Total: INTEGER}".into());
        assert_eq!(proposed(&format::read(files), source, TableKind::Fact).has_key(), has_key, "{source}");
    }
}

#[test]
fn what_cannot_be_made_is_refused() {
    let project = with(&[("customers", TableKind::Dimension)]);
    let refusal = |recipe: Recipe| edited(&project, Edit::Make(recipe.into())).unwrap_err();
    assert!(refusal(proposed(&project, "stores", TableKind::Junk)).contains("at least one flag"));
    let target = DatastoreRef::new("dw", "DIM_customer");
    assert!(refusal(Recipe { target, ..proposed(&project, "stores", TableKind::Dimension) }).contains("taken"));
}

#[test]
fn a_fact_with_its_calendar_is_one_undo_step() {
    let mut workspace = Workspace::default();
    workspace.receive(files());
    workspace.apply(Edit::Make(proposed(workspace.project(), "sales", TableKind::Fact).into()), None).unwrap();
    assert_eq!(workspace.project().interfaces.len(), 3);
    workspace.undo();
    assert!(!workspace.can_undo() && workspace.draft().is_empty());
}

#[test]
fn a_plain_table_becomes_a_dimension_with_history_by_its_settings() {
    let project = format::read(files());
    let mut recipe = proposed(&project, "stores", TableKind::Fact);
    recipe.columns["town"] = Treatment::Key;
    let load = |edit| Edit::Interface("fact_stores".into(), edit);
    let size =
        |edit| Edit::Datastore(DatastoreRef::new("dw", "fact_stores"), DatastoreEdit::Column("size".into(), edit));
    let edits = vec![
        Edit::Make(recipe.into()),
        load(InterfaceEdit::Load(crate::design::edit::LoadEdit::Strategy(Strategy::Hierarchy))),
        load(InterfaceEdit::Load(crate::design::edit::LoadEdit::OrderSiblings(SiblingOrder::Input))),
        load(InterfaceEdit::Load(crate::design::edit::LoadEdit::Strategy(Strategy::Dimension))),
        load(InterfaceEdit::AddSurrogateKey),
        size(ColumnEdit::OnChange(OnChange::AddRow)),
        load(InterfaceEdit::Load(crate::design::edit::LoadEdit::Missing(Missing::Close))),
    ];
    let project = edited_soundly(&project, Edit::Many(edits));
    assert_eq!(columns(&project, "fact_stores"), "stores_key town size valid_from valid_to is_current");
    let dimension = table(&project, "fact_stores");
    assert!(dimension.constraints.is_empty() && dimension.load_key() == ["town"]);

    let project = edited(&project, size(ColumnEdit::Role(Some(Role::Ancestor)))).unwrap();
    let column = &table(&project, "fact_stores").columns["size"];
    assert_eq!((column.level, column.on_change), (Some(1), OnChange::Overwrite));
    assert!(edited(&project, size(ColumnEdit::Level("0".into()))).is_err());
}

#[test]
fn a_hierarchy_finds_its_four_columns_under_their_usual_names() {
    let cases = [
        ("code: VARCHAR, parent: VARCHAR, label: VARCHAR, sign: VARCHAR", "code parent label sign"),
        (
            "Parent: VARCHAR, Child: VARCHAR, Alias Default: VARCHAR, Operator: VARCHAR",
            "Child Parent Alias Default Operator",
        ),
        ("Title: VARCHAR, EmployeeId: INTEGER, ReportsTo: BIGINT", "EmployeeId ReportsTo Title"),
        (
            "parent_name: VARCHAR, unit_name: VARCHAR, ParentUnitKey: INTEGER, UnitKey: INTEGER",
            "UnitKey ParentUnitKey unit_name",
        ),
        ("Account: INTEGER, Parent: VARCHAR, level: INTEGER", "Account Parent"),
        ("Account: INTEGER, Parent: VARCHAR, Data Storage: VARCHAR, op: VARCHAR", "Account Parent op"),
        ("Account: INTEGER, Parent: INTEGER, is_shared: BOOLEAN", "Account Parent"),
    ];
    for (columns, expected) in cases {
        let mut files = files();
        files.insert("models/src/employees.yaml".to_owned(), format!("columns: {{{columns}}}").into());
        let project = format::read(files);
        let mut recipe = proposed(&project, "employees", TableKind::Hierarchy);
        assert_eq!(recipe.hierarchy.parts().map(|(_, name)| name.as_str()).collect::<Vec<_>>().join(" "), expected);
        for top in [Top::Empty, Top::Itself, Top::Value("0".into()), Top::Value("it's".into())] {
            recipe.hierarchy.top = top;
            assert_eq!(
                made(&project, recipe.clone()).interfaces["dim_employee"].load.strategy,
                Some(Strategy::Hierarchy)
            );
        }
    }
    let project = format::read(files());
    let without_parent = proposed(&project, "stores", TableKind::Hierarchy);
    assert_eq!(
        edited(&project, Edit::Make(without_parent.into())).unwrap_err(),
        "choose the column that names its parent"
    );
}
