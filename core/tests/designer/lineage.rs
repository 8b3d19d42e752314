use starwright_core::design::lineage::{ColumnRef, Hop, Lineage};

use crate::shop::shop;

fn names(columns: Vec<&ColumnRef>) -> Vec<String> {
    columns.iter().map(ToString::to_string).collect()
}

fn hops(hops: Vec<&Hop>) -> Vec<String> {
    hops.iter().map(|hop| format!("{} -{}> {}", hop.from, hop.interface, hop.to)).collect()
}

#[test]
fn neighbours_are_seen_through_steps_and_combine() {
    let lineage = Lineage::new(&shop(&[]));
    let sources = ["crm.archive.total", "crm.lines.quantity", "crm.lines.price"];
    assert_eq!(names(lineage.comes_from("dw.sales", "AMOUNT")), sources);
    assert_eq!(names(lineage.goes_to("crm.lines", "price")), ["dw.sales.amount"]);
    assert_eq!(names(lineage.goes_to("crm.orders", "status")), [""; 0]);
}

#[test]
fn each_hop_names_its_interface() {
    let lineage = Lineage::new(&shop(&[]));
    let path = [
        "crm.lines.price -totals> totals.total",
        "totals.total -sales> dw.sales.amount",
        "dw.sales.amount -revenue> dw.revenue.revenue",
    ];
    assert_eq!(hops(lineage.downstream("crm.lines", "price")), path);
    assert_eq!(lineage.upstream("dw.revenue", "revenue").len(), 5);
}

#[test]
fn cycles_end_and_half_wired_mappings_count() {
    let looped = "sources: {t: totals, r: dw.revenue}\nmappings: {total: t.total + r.revenue + nothing}";
    let lineage = Lineage::new(&shop(&[("interfaces/totals.yaml", looped)]));
    assert_eq!(names(lineage.comes_from("dw.sales", "amount")), ["crm.archive.total", "dw.revenue.revenue"]);
    assert_eq!(lineage.downstream("dw.sales", "amount").len(), 4);
}

#[test]
fn a_column_is_found_in_any_case() {
    let find = |text| Lineage::find(&shop(&[]), text).map(|column| column.to_string());
    assert_eq!(find("DW.Sales.Amount").as_deref(), Some("dw.sales.amount"));
    assert_eq!(find("totals.total").as_deref(), Some("totals.total"));
    assert_eq!(find("dw.sales"), None);
}
