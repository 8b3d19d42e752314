use std::sync::Arc;

use starwright_core::design::refactor::*;
use starwright_core::flow::{Bound, Origin};
use starwright_core::format;
use starwright_core::project::{DatastoreRef, Project};

use crate::shop::{Dice, faults, flow, shop};

fn reference(name: &str) -> DatastoreRef {
    name.parse().unwrap()
}

fn mapping<'a>(project: &'a Project, interface: &str, column: &str) -> &'a str {
    &project.interfaces[interface].datasets[0].mappings[column]
}

fn refused(project: &Project, rename: impl Fn(&mut Project) -> Result<(), String>, why: &str) {
    let mut tried = project.clone();
    let message = rename(&mut tried).unwrap_err();
    assert!(message.contains(why), "{message}");
    assert_eq!(&tried, project);
}

fn saved(project: &Project) -> Project {
    format::read(
        project.objects().map(|object| (object.file(), format::text_of(project, &object).unwrap().into())).collect(),
    )
}

#[test]
fn only_the_name_changes_in_an_expression() {
    let mut project = shop(&[]);
    rename_column(&mut project, "crm.lines", "PRICE", "unit \"price\"").unwrap();
    assert_eq!(mapping(&project, "totals", "total"), r#"sum(L.Quantity  *  "unit ""price""")"#);
    assert_eq!(format::changes(&project, &shop(&[])).unwrap().len(), 2);
}

#[test]
fn names_that_would_become_ambiguous_get_their_alias() {
    let mut project = shop(&[]);
    rename_column(&mut project, "crm.orders", "status", "name").unwrap();
    assert_eq!(project.interfaces["sales"].datasets[0].filters, ["o.name <> 'void'"]);
    assert_eq!(mapping(&project, "sales", "customer"), "c.name");
}

#[test]
fn a_struct_is_not_mistaken_for_a_new_alias() {
    let mut project = shop(&[("interfaces/x.yaml", "sources: {c: crm.customers}\nmappings: {a: name.id}")]);
    rename_alias(&mut project, "x", 0, "c", "name").unwrap();
    assert_eq!(mapping(&project, "x", "a"), "name.name.id");
}

#[test]
fn what_a_semi_join_hides_is_not_renamed() {
    let text = "sources: {o: crm.orders, c: crm.customers}
joins: [{left: o, right: c, kind: semi, condition: c.id = customer_id}]\nmappings: {a: id}";
    let mut project = shop(&[("interfaces/x.yaml", text)]);
    rename_column(&mut project, "crm.customers", "id", "theirs").unwrap();
    assert_eq!(mapping(&project, "x", "a"), "id");
    rename_column(&mut project, "crm.orders", "id", "ours").unwrap();
    assert_eq!(mapping(&project, "x", "a"), "ours");
}

#[test]
fn a_column_remembers_its_saved_names_only() {
    let through = |project: &mut Project, names: &[&str]| {
        names.windows(2).for_each(|pair| rename_column(project, "dw.sales", pair[0], pair[1]).unwrap());
        project.datastores[&reference("dw.sales")].columns[2].also_named.clone()
    };
    let mut project = shop(&[]);
    assert_eq!(through(&mut project, &["amount", "n", "amount", "Amount"]), [""; 0]);
    assert_eq!(through(&mut project, &["Amount", "n", "ne", "net"]), ["Amount"]);
    assert_eq!(through(&mut saved(&project), &["net", "g", "gross"]), ["Amount", "net"]);
    assert_eq!(through(&mut saved(&project), &["net", "amount"]), ["Amount", "net"]);
    rename_column(&mut project, "crm.lines", "price", "cost").unwrap();
    refused(&project, |p| rename_column(p, "crm.lines", "quantity", "price"), "another name of the column `cost`");
}

#[test]
fn a_saved_name_is_remembered_after_its_datastore_is_renamed() {
    let mut project = shop(&[("models/dw/t.yaml", "columns: {b: {type: DATE, also_named: [a]}}")]);
    rename_datastore(&mut project, &reference("dw.t"), "u").unwrap();
    rename_model(&mut project, "dw", "mart").unwrap();
    rename_column(&mut project, "mart.u", "b", "c").unwrap();
    assert_eq!(project.datastores[&reference("mart.u")].columns["c"].also_named, ["a", "b"]);
}

#[test]
fn a_column_does_not_take_over_a_deleted_one() {
    let mut project = shop(&[]);
    Arc::make_mut(project.datastores.get_mut(&reference("crm.lines")).unwrap()).columns.shift_remove("price");
    refused(&project, |p| rename_column(p, "crm.lines", "quantity", "price"), "would take over");
}

#[test]
fn objects_keep_their_data_and_layout() {
    let mut project = shop(&[]);
    rename_datastore(&mut project, &reference("dw.sales"), "facts").unwrap();
    assert_eq!(project.table(&reference("dw.facts")).unwrap().to_string(), "dw.sales");
    rename_datastore(&mut project, &reference("dw.facts"), "sales").unwrap();
    assert_eq!(project, shop(&[]));
    rename_interface(&mut project, "sales", "facts").unwrap();
    assert_eq!(project.layouts.keys().collect::<Vec<_>>(), ["facts"]);
}

#[test]
fn bad_and_taken_names_are_refused() {
    let project = shop(&[]);
    refused(&project, |p| rename_column(p, "crm.lines", "price", "Quantity"), "already a column `quantity`");
    refused(&project, |p| rename_column(p, "totals", "total", " "), "empty");
    refused(&project, |p| rename_column(p, "totals", "none", "a"), "no column");
    refused(&project, |p| rename_alias(p, "sales", 0, "o", "C"), "already a source");
    refused(&project, |p| rename_alias(p, "sales", 0, "o", "a.b"), "dot");
    refused(&project, |p| rename_datastore(p, &reference("crm.lines"), "Orders"), "taken");
    refused(&project, |p| rename_model(p, "crm", "../x"), "can't hold");
    refused(&project, |p| rename_interface(p, "sales", "totals"), "taken");
    refused(&project, |p| rename_variable(p, "least", "a b"), "letters");
    refused(&project, |p| rename_variable(p, "least", "UNUSED"), "already a variable");
}

#[test]
fn a_use_that_cannot_be_seen_stops_the_rename() {
    let with = |rest: &str| shop(&[("interfaces/x.yaml", &format!("sources: {{l: crm.lines, m: crm.lines}}\n{rest}"))]);
    let rename = |project: &mut Project| rename_column(project, "crm.lines", "price", "x");
    refused(&with("filters: [l.price >]"), rename, "may use `price`");
    refused(&with("filters: [price > 0]"), rename, "may use `price`");
    refused(&with("filtres: [l.price > 0]"), rename, "interfaces/x.yaml has errors");
    let lambda = "sources: {l: crm.lines}\nmappings: {a: 'list_transform([1], x -> x + price)'}";
    refused(&shop(&[("interfaces/x.yaml", lambda)]), rename, "would mean something else");
    assert_eq!(rename(&mut with("filtres: [l.quantity > 0]")), Ok(()));
    assert_eq!(rename(&mut with("filters: [l.quantity >]")), Ok(()));
}

#[test]
fn a_delete_shows_only_what_it_newly_breaks() {
    let before =
        shop(&[("interfaces/x.yaml", "sources: {l: crm.lines}\nfilters: ['true', nothing]\nmappings: {a: '1'}")]);
    let mut after = before.clone();
    Arc::make_mut(after.interfaces.get_mut("x").unwrap()).datasets[0].filters.remove(0);
    assert_eq!(breakage(&before, &after), []);
    after.datastores.remove(&reference("dw.sales"));
    let files: Vec<_> = breakage(&before, &after).into_iter().map(|error| error.place.file).collect();
    assert_eq!(files, ["interfaces/revenue.yaml", "interfaces/sales.yaml"]);
}

/// What every interface computes, with positions in place of names.
fn meaning(project: &Project) -> Vec<String> {
    let position = |source: &str, column: &str| project.source_columns(source).iter().position(|name| *name == column);
    let mut all = Vec::new();
    for (name, interface) in &project.interfaces {
        let flow = flow(project, name);
        let mut parts = Vec::new();
        let mut describe = |bound: &Bound, source: &dyn Fn(&str) -> (usize, String)| {
            for used in &bound.columns {
                let (at, source) = source(used.alias.as_deref().unwrap_or_default());
                parts.push(format!("{at}.{:?}", position(&source, &used.column)));
            }
            parts.extend(bound.variables.iter().map(|index| format!("{:?}", flow.variables[*index].value)));
        };
        for read in &flow.reads {
            read.filters.iter().for_each(|filter| describe(filter, &|_| (0, read.reference.to_string())));
        }
        let mut wiring = Vec::new();
        for (branch, dataset) in flow.body.branches.iter().zip(&interface.datasets) {
            let source = |alias: &str| (dataset.sources.get_index_of(alias).unwrap(), dataset.sources[alias].clone());
            branch.joins.iter().flat_map(|join| &join.condition).for_each(|bound| describe(bound, &source));
            branch.filters.iter().for_each(|filter| describe(&filter.condition, &source));
            branch.mappings.iter().for_each(|mapping| describe(&mapping.value, &source));
            let filled = branch.mappings.iter().map(|m| flow.body.columns.iter().position(|name| *name == m.column));
            let origins: Vec<Origin> = branch.sources.iter().map(|source| source.origin).collect();
            let joins: Vec<_> = branch.joins.iter().map(|join| (join.left, join.right)).collect();
            wiring.push(format!("{:?} {origins:?} {joins:?}", filled.collect::<Vec<_>>()));
        }
        let data: Vec<_> =
            flow.reads.iter().map(|read| (&read.location, read.datastore.resource(&read.reference))).collect();
        all.push(format!("{parts:?} {wiring:?} {data:?} {:?}", flow.target.as_ref().map(|target| &target.table)));
    }
    all.sort();
    all
}

#[test]
fn no_series_of_renames_changes_the_meaning() {
    const NAMES: &str = "id,Name,total,status,o,C,t,orders,select,a b,x\"y,größe,1st,current_date,null,amount,z";
    let (names, expected): (Vec<_>, _) = (NAMES.split(',').collect(), meaning(&shop(&[])));
    let (mut dice, mut done) = (Dice(7), [0; 6]);
    for _ in 0..12 {
        let mut project = shop(&[]);
        for _ in 0..20 {
            let mut pick = |all: Vec<String>| all[dice.below(all.len())].clone();
            let new = pick(names.iter().map(|name| (*name).to_owned()).collect());
            let interface = pick(project.interfaces.keys().cloned().collect());
            let datastore = pick(project.datastores.keys().map(ToString::to_string).collect());
            let sources = project.interfaces[&interface].datasets[0].sources.clone();
            let alias = pick(sources.keys().cloned().collect());
            let source = pick(vec![datastore.clone(), sources[&alias].clone()]);
            let column = pick(project.source_columns(&source).into_iter().map(str::to_owned).collect());
            let variable = pick(project.settings.variables.keys().cloned().collect());
            let kind = dice.below(10).min(5);
            let outcome = match kind {
                0 => rename_alias(&mut project, &interface, 0, &alias, &new),
                1 => rename_datastore(&mut project, &reference(&datastore), &new),
                2 => rename_model(&mut project, &reference(&datastore).model, &new),
                3 => rename_interface(&mut project, &interface, &new),
                4 => rename_variable(&mut project, &variable, &new),
                _ => rename_column(&mut project, &source, &column, &new),
            };
            done[kind] += usize::from(outcome.is_ok());
            assert_eq!((faults(&project), &meaning(&project)), (vec![], &expected), "{kind} {new}");
        }
        assert_eq!(meaning(&saved(&project)), expected);
    }
    assert!(done.iter().all(|count| *count >= 8), "{done:?}");
}

#[test]
fn plans_and_contexts_follow_a_rename() {
    let settings = "format: 1\nname: p\nvariables: {v: {type: INTEGER}}\n\
                    contexts: {prod: {variables: {V: 1}, models: {dw: {schema: live}}}}\n";
    let mut project = crate::shop::project(&[
        ("starwright.yaml", settings),
        ("models/dw.yaml", "schema: dw\n"),
        ("models/dw/t.yaml", "columns: {n: INTEGER}\n"),
        ("interfaces/t.yaml", "target: dw.t\n"),
        (
            "plans/p.yaml",
            "run: [+t+]\nschedule: {every: day, context: prod}\nexports: [{datastore: dw.t, file: t.csv}]\n",
        ),
    ]);
    rename_interface(&mut project, "t", "u").unwrap();
    rename_model(&mut project, "dw", "mart").unwrap();
    rename_variable(&mut project, "v", "w").unwrap();
    rename_context(&mut project, "prod", "live").unwrap();
    rename_plan(&mut project, "p", "q").unwrap();
    let project = saved(&project);
    assert_eq!(starwright_core::check::structure(&project), []);
    assert_eq!(project.plans["q"].run, ["+u+"]);
    let live = project.in_context("live").unwrap();
    assert_eq!(
        (live.settings.warehouse_of("live").path().as_str(), live.settings.variables["w"].default.as_deref()),
        ("warehouse-prod.duckdb", Some("1"))
    );
}
