use starwright_core::flow::{Flow, Values};
use starwright_core::format;
use starwright_core::project::Project;

const FILES: &[(&str, &str)] = &[
    (
        "starwright.yaml",
        "format: 1\nname: shop\nwarehouse: /srv/secret.duckdb
variables: {least: {type: INTEGER, default: '1'}, unused: {type: VARCHAR, default: secret}}",
    ),
    ("models/crm.yaml", "files: /srv/secret"),
    ("models/dw.yaml", "schema: dw"),
    ("models/crm/customers.yaml", "columns: {id: INTEGER, name: VARCHAR}"),
    (
        "models/crm/orders.yaml",
        "resource: secret_*.csv
columns: {id: INTEGER, customer_id: INTEGER, status: VARCHAR}
filters: [orders.status <> 'test']
constraints: {pk: {primary_key: [id]}, fk: {reference: [customer_id], to: crm.orders}}",
    ),
    ("models/crm/lines.yaml", "columns: {order_id: INTEGER, quantity: INTEGER, price: DOUBLE}"),
    ("models/crm/archive.yaml", "columns: {id: INTEGER, total: DOUBLE}"),
    (
        "models/dw/sales.yaml",
        "columns: {order_id: INTEGER, customer: VARCHAR, amount: DOUBLE}
constraints: {pk: {primary_key: [Order_Id]}, positive: {check: amount >= 0}}",
    ),
    ("models/dw/revenue.yaml", "columns: {customer: VARCHAR, revenue: DOUBLE}"),
    (
        "interfaces/totals.yaml",
        "sources: {l: crm.lines}
filters: [sum(quantity) >= $least]
mappings: {order_id: l.order_id, total: sum(L.Quantity  *  price)}",
    ),
    (
        "interfaces/sales.yaml",
        "target: dw.sales
sources: {o: crm.orders, t: totals, c: crm.customers}
joins:
  - {left: o, right: t, condition: t.order_id = o.id}
  - {left: O, right: c, kind: left, condition: c.id = customer_id}
filters: [status <> 'void']
mappings: {order_id: o.id, customer: name, AMOUNT: t.total}
combine:
  - {operator: union_all, sources: {a: crm.archive}, mappings: {order_id: a.id, amount: total}}
load: {strategy: merge}",
    ),
    (
        "interfaces/revenue.yaml",
        "target: dw.revenue\nsources: {s: dw.sales}\nmappings: {customer: s.customer, revenue: sum(amount)}
load: {strategy: replace}",
    ),
    ("layout/sales.yaml", "o: [10, 20]"),
];

pub fn project(files: &[(&str, &str)]) -> Project {
    format::read(files.iter().map(|(path, text)| ((*path).to_owned(), (*text).into())).collect())
}

/// The shop, with these files added or replaced.
pub fn shop(changed: &[(&str, &str)]) -> Project {
    project(&[FILES, changed].concat())
}

pub fn flow(project: &Project, name: &str) -> Flow {
    Flow::analyse(project, name, &Values::default())
}

pub fn faults(project: &Project) -> Vec<String> {
    let flows = project.interfaces.keys().flat_map(|name| flow(project, name).diagnostics);
    starwright_core::check::structure(project).into_iter().chain(flows).map(|fault| fault.to_string()).collect()
}

/// The same numbers in every run.
pub struct Dice(pub u64);

impl Dice {
    pub fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % limit
    }
}

#[test]
fn the_shop_is_sound() {
    assert_eq!(faults(&shop(&[])), [""; 0]);
}
