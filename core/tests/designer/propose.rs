use starwright_core::design::propose;

use crate::shop::project;

const DATASTORES: &[(&str, &str)] = &[
    ("customers", "columns: {id: INTEGER, name: VARCHAR, last_update: DATE}"),
    (
        "categories",
        "columns: {id: INTEGER, name: VARCHAR, last_update: DATE}\nconstraints: {k: {alternate_key: [name]}}",
    ),
    ("orders", "columns: {id: INTEGER, CustomerID: BIGINT, category_id: INTEGER, staff_id: INTEGER}"),
    ("notes", "columns: {customer_id: VARCHAR}"),
    (
        "gifts",
        "columns: {customer_id: INTEGER, payer: INTEGER, billed_customer_id: INTEGER}
constraints: {fk: {reference: [payer], to: m.buyers}}",
    ),
    ("buyers", "columns: {id: INTEGER, customer_id: INTEGER}\nconstraints: {pk: {primary_key: [id]}}"),
    ("rental", "columns: {rental_id: INTEGER, staff_id: INTEGER}"),
    ("payment", "columns: {payment_id: INTEGER, staff_id: INTEGER, rental_id: INTEGER}"),
    ("lines", "columns: {order_id: INTEGER, line: INTEGER}\nconstraints: {pk: {primary_key: [order_id, line]}}"),
    ("returns", "columns: {line: INTEGER, order_id: INTEGER}"),
];

/// The conditions proposed for the source `b`.
fn proposed(a: &str, b: &str, rest: &str) -> Vec<String> {
    let paths: Vec<_> = DATASTORES.iter().map(|(name, _)| format!("models/m/{name}.yaml")).collect();
    let mut files: Vec<_> = paths.iter().zip(DATASTORES).map(|(path, (_, text))| (&**path, *text)).collect();
    let interface = format!("sources: {{a: {a}, b: {b}}}\n{rest}");
    let step = "sources: {n: m.notes, g: m.gifts}\nmappings: {customer_id: n.customer_id, category_id: g.payer + 0}";
    files.extend([("interfaces/i.yaml", &*interface), ("interfaces/step.yaml", step)]);
    let project = project(&files);
    let joins = propose::joins(&project, &project.interfaces["i"].datasets[0], "B");
    assert!(joins.iter().all(|join| join.left == "a" && join.right == "b"));
    joins.into_iter().map(|join| join.condition).collect()
}

#[test]
fn keys_are_found_by_declaration_and_by_name() {
    let cases: &[(_, _, &[&str])] = &[
        ("m.orders", "m.customers", &["b.id = a.CustomerID"]),
        ("m.categories", "m.orders", &["b.category_id = a.id"]),
        ("m.rental", "m.payment", &["b.rental_id = a.rental_id"]),
        ("m.gifts", "m.buyers", &["b.id = a.payer"]),
        ("m.gifts", "m.customers", &["b.id = a.customer_id", "b.id = a.billed_customer_id"]),
        ("m.returns", "m.lines", &["b.order_id = a.order_id AND b.line = a.line"]),
        ("m.orders", "m.rental", &["b.staff_id = a.staff_id"]),
        ("step", "m.categories", &["b.id = a.category_id"]),
    ];
    for (a, b, conditions) in cases {
        assert_eq!(proposed(a, b, ""), *conditions, "{a} and {b}");
    }
}

#[test]
fn coincidences_and_clashing_types_give_nothing() {
    let pairs = [
        ("m.customers", "m.categories"),
        ("m.customers", "m.notes"),
        ("m.customers", "step"),
        ("m.rental", "m.rental"),
        ("m.rental", "m.gone"),
    ];
    for (a, b) in pairs {
        assert_eq!(proposed(a, b, ""), [""; 0], "{a} and {b}");
    }
}

#[test]
fn sources_that_are_joined_get_no_more() {
    assert_eq!(proposed("m.orders", "m.customers", "joins: [{left: A, right: b, kind: cross}]"), [""; 0]);
}
