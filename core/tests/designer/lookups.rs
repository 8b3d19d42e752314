//! Lineage, renames, deletes, links and diagrams all see lookups and `changed_on`.

use starwright_core::api::{Heading, Rows, Sample};
use starwright_core::design::diagram::{self, BlockKind};
use starwright_core::design::edit::{ColumnEdit, DatasetEdit, DatastoreEdit, Edit, Refactoring, Site, edited, losses};
use starwright_core::design::lineage::Lineage;
use starwright_core::design::refactor::{self, breakage};
use starwright_core::design::share::SharedInterface;
use starwright_core::project::{Dataset, DatastoreRef, Object, Project};
use starwright_core::types::DataType;

use crate::shop::{faults, flow, project};

const FILES: &[(&str, &str)] = &[
    ("starwright.yaml", "format: 1\nname: star\nvariables: {rate: {type: INTEGER, default: '1'}}"),
    ("models/src.yaml", "files: data"),
    ("models/dw.yaml", "schema: dw"),
    ("models/cal.yaml", "calendar: {from: 2020-01-01, to: 2030-12-31}"),
    ("models/src/people.yaml", "columns: {id: INTEGER, tier: VARCHAR, boss: INTEGER, changed: TIMESTAMP}"),
    (
        "models/src/orders.yaml",
        "columns: {id: INTEGER, customer_id: INTEGER, placed: TIMESTAMP, shipped: DATE, amount: INTEGER}",
    ),
    ("models/src/sizes.yaml", "columns: {size: VARCHAR, low: INTEGER, high: INTEGER}"),
    (
        "models/dw/customer.yaml",
        "columns:
  sk: {type: BIGINT, role: surrogate_key}
  id: {type: INTEGER, role: natural_key}
  tier: {type: VARCHAR, on_change: add_row}
  since: {type: TIMESTAMP, role: valid_from}
  until: {type: TIMESTAMP, role: valid_to}",
    ),
    ("models/dw/org.yaml", "columns: {id: {type: INTEGER, role: natural_key}, boss: {type: INTEGER, role: parent}}"),
    (
        "models/dw/dim_date.yaml",
        "columns: {date_key: {type: INTEGER, role: surrogate_key}, date: {type: DATE, role: natural_key}}",
    ),
    (
        "models/dw/sales.yaml",
        "columns: {id: INTEGER, customer_key: BIGINT, placed_date_key: INTEGER, ship_date_key: INTEGER, size: VARCHAR, depth: INTEGER, year: INTEGER}",
    ),
    (
        "interfaces/customer.yaml",
        "target: dw.customer\nsources: {p: src.people}\nmappings: {id: p.id, tier: p.tier}
load: {strategy: dimension, changed_on: p.changed}",
    ),
    (
        "interfaces/org.yaml",
        "target: dw.org\nsources: {p: src.people}\nmappings: {id: p.id, boss: p.boss}\nload: {strategy: hierarchy}",
    ),
    (
        "interfaces/sales.yaml",
        "target: dw.sales
sources: {o: src.orders}
lookups:
  c: {datastore: dw.customer, match: {ID: o.customer_id}, at: placed}
  s: {datastore: src.sizes, range: {value: o.amount * $rate, from: low, to: high}}
  up: {datastore: dw.org_closure, match: {descendant: c.id, ancestor: '1'}}
  d: {datastore: cal.days, match: {date: o.shipped}}
mappings: {id: o.id, customer_key: c.sk, size: s.size, depth: up.distance, year: d.year}
load: {strategy: replace}",
    ),
];

/// With these files added or replaced.
pub fn star(changed: &[(&str, &str)]) -> Project {
    project(&[FILES, changed].concat())
}

pub fn site() -> Site {
    Site { interface: "sales".into(), dataset: 0 }
}

pub fn sales(project: &Project) -> &Dataset {
    site().find(project).unwrap()
}

pub fn terms(project: &Project, alias: &str) -> String {
    sales(project).lookups[alias].terms().collect::<Vec<_>>().join("; ")
}

fn reference(name: &str) -> DatastoreRef {
    name.parse().unwrap()
}

fn sound(project: &Project) {
    assert_eq!(faults(project), [""; 0]);
}

#[test]
fn lineage_passes_through_lookups() {
    let project = star(&[]);
    sound(&project);
    let lineage = Lineage::new(&project);
    assert_eq!(lineage.comes_from("dw.sales", "customer_key")[0].to_string(), "dw.customer.sk");
    assert_eq!(Lineage::around(&project, "src.sizes").goes_to("src.sizes", "size")[0].to_string(), "dw.sales.size");
}

#[test]
fn renamed_columns_aliases_and_variables_are_followed() {
    let mut project = star(&[]);
    for (source, old, new) in [
        ("dw.customer", "id", "number"),
        ("src.orders", "placed", "at_time"),
        ("src.sizes", "high", "top"),
        ("src.people", "changed", "seen"),
    ] {
        refactor::rename_column(&mut project, source, old, new).unwrap();
    }
    refactor::rename_alias(&mut project, "sales", 0, "o", "x").unwrap();
    refactor::rename_alias(&mut project, "sales", 0, "c", "who").unwrap();
    refactor::rename_alias(&mut project, "customer", 0, "p", "q").unwrap();
    refactor::rename_variable(&mut project, "rate", "times").unwrap();
    sound(&project);
    assert_eq!(terms(&project, "who"), "number = x.customer_id; as of at_time");
    assert_eq!(terms(&project, "s"), "x.amount * $times in [low, top)");
    assert_eq!(terms(&project, "up"), "descendant = who.number; ancestor = 1");
    assert_eq!(project.interfaces["customer"].load.changed_on.as_deref(), Some("q.seen"));
    assert!(refactor::rename_alias(&mut project, "sales", 0, "x", "WHO").unwrap_err().contains("already"));
}

#[test]
fn changed_on_is_renamed_for_every_dataset_or_for_none() {
    let mut project = star(&[(
        "interfaces/customer.yaml",
        "target: dw.customer\nsources: {p: src.people}\nmappings: {id: p.id}
combine: [{operator: union_all, sources: {p: src.people}, mappings: {id: p.boss}}]
load: {strategy: dimension, changed_on: p.changed}",
    )]);
    assert!(refactor::rename_alias(&mut project, "customer", 1, "p", "q").unwrap_err().contains("every dataset"));
    refactor::rename_column(&mut project, "src.people", "changed", "seen").unwrap();
    assert_eq!(project.interfaces["customer"].load.changed_on.as_deref(), Some("p.seen"));
}

#[test]
fn closures_and_calendars_follow_their_owners_and_get_no_file() {
    let mut project = star(&[]);
    refactor::rename_datastore(&mut project, &reference("dw.org"), "staff").unwrap();
    refactor::rename_datastore(&mut project, &reference("dw.customer"), "buyer").unwrap();
    refactor::rename_model(&mut project, "cal", "time").unwrap();
    refactor::rename_model(&mut project, "dw", "mart").unwrap();
    sound(&project);
    let looked_up: Vec<_> = sales(&project).lookups.values().map(|it| it.datastore.to_string()).collect();
    assert_eq!(looked_up, ["mart.buyer", "src.sizes", "mart.staff_closure", "time.days"]);
    assert_eq!(project.table(&reference("mart.staff_closure")).unwrap().to_string(), "dw.org_closure");
    assert_eq!(project.provided, ["mart.staff_closure", "time.days", "time.minutes"].map(reference).into());

    assert!(refactor::rename_datastore(&mut project, &reference("time.days"), "dates").is_err());
    assert!(refactor::rename_column(&mut project, "time.days", "year", "y").is_err());
    assert!(refactor::rename_datastore(&mut project, &reference("mart.buyer"), "staff_closure").is_err());
    assert!(edited(&project, Edit::AddDatastore(reference("mart.staff_closure"), Default::default())).is_err());
}

#[test]
fn what_a_lookup_or_changed_on_uses_is_not_deleted_unawares() {
    let project = star(&[]);
    let columns = [("src.sizes", "high"), ("src.sizes", "size"), ("src.orders", "placed"), ("src.people", "changed")];
    for (datastore, column) in columns {
        let edit = Edit::Datastore(reference(datastore), DatastoreEdit::Column(column.into(), ColumnEdit::Remove));
        assert!(edited(&project, edit).unwrap_err().contains("take it out there first"), "{column}");
    }
    for object in
        [Object::Datastore(reference("src.sizes")), Object::Interface("org".into()), Object::Model("cal".into())]
    {
        let after = edited(&project, Edit::Refactor(Refactoring::Delete(object))).unwrap();
        assert!(breakage(&project, &after).iter().any(|it| it.message.contains("there is no datastore")));
    }
}

#[test]
fn a_removed_lookup_takes_along_those_that_use_it() {
    let project = star(&[]);
    let after = edited(&project, site().edit(DatasetEdit::RemoveSource("c".into()))).unwrap();
    sound(&after);
    assert_eq!(
        losses(&project, &after, &site()),
        ["the lookup `up` goes", "`customer_key` loses its mapping", "`depth` loses its mapping"]
    );
}

#[test]
fn a_link_carries_what_is_looked_up() {
    let columns = vec![Heading { name: "size".into(), data_type: DataType::text() }];
    let rows = Ok(Rows { columns, rows: vec![vec![Some("small".into())]], total: 1 });
    let samples = [Sample { datastore: reference("src.sizes"), rows, warning: None, bad_cells: Default::default() }];
    let shared =
        SharedInterface::decode(&SharedInterface::of(&star(&[]), "sales", &samples).unwrap().encode().unwrap())
            .unwrap();
    assert_eq!(shared.samples(), samples);
    sound(&shared.project());

    for mut own in [project(&FILES[..1]), star(&[])] {
        let added = shared.add_to(&mut own).unwrap();
        sound(&own);
        assert_eq!(own.interfaces[&added.interface].datasets[0].lookups, sales(&star(&[])).lookups);
        assert!(own.provided.contains(&reference("cal.days")));
    }
}

#[test]
fn the_flow_diagram_has_each_lookup_in_turn() {
    let project = star(&[]);
    let drawn = diagram::flow(&project, &flow(&project, "sales"), None);
    let first = drawn.boxes.iter().position(|block| block.kind == BlockKind::Lookup).unwrap();
    assert_eq!(drawn.boxes[first].lines, ["dw.customer", "ID = o.customer_id", "as of placed"]);
    let next = |from: &usize| drawn.edges.iter().find(|edge| edge.from == *from).map(|edge| edge.to);
    let titles: Vec<_> = std::iter::successors(Some(first), next).take(5).map(|at| &drawn.boxes[at].title).collect();
    assert_eq!(titles, ["look up c", "look up s", "look up up", "look up d", "mapping"]);
}
