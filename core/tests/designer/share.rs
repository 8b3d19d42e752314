use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::{Value, json};
use starwright_core::api::{Heading, Rows, Sample};
use starwright_core::design::share::{MAX_UNPACKED_BYTES, SharedInterface, pattern_of};
use starwright_core::format;
use starwright_core::project::Project;
use starwright_core::types::DataType;

use crate::shop::{faults, flow, project, shop};

fn sample(datastore: &str, column: &str, value: &str) -> Sample {
    let columns = vec![Heading { name: column.to_owned(), data_type: DataType::text() }];
    let rows = Rows { columns, rows: vec![vec![Some(value.to_owned())], vec![None]], total: 9 };
    Sample {
        datastore: datastore.parse().unwrap(),
        rows: Ok(rows),
        warning: Some("in secret.csv".to_owned()),
        bad_cells: Default::default(),
    }
}

fn sales() -> SharedInterface {
    SharedInterface::of(&shop(&[]), "sales", &[]).unwrap()
}

fn packed(bytes: &[u8]) -> String {
    format!("v1.{}", URL_SAFE_NO_PAD.encode(miniz_oxide::deflate::compress_to_vec_zlib(bytes, 1)))
}

/// Opens the link of `sales` after a change to its contents.
fn altered(change: impl Fn(&mut Value)) -> Result<SharedInterface, String> {
    let mut contents = json!({"interface": "sales", "files": *sales().project().files, "samples": {}});
    change(&mut contents);
    SharedInterface::decode(&packed(contents.to_string().as_bytes()))
}

fn refusal(fragment: &str) -> String {
    SharedInterface::decode(fragment).unwrap_err()
}

#[test]
fn a_link_carries_the_interface_and_nothing_private() {
    let samples = [sample("crm.customers", "name", "Zoë"), sample("dw.revenue", "customer", "secret")];
    let shared = SharedInterface::of(&shop(&[]), "sales", &samples).unwrap();
    let link = shared.encode().unwrap();
    assert!(link.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte)));
    assert_eq!(SharedInterface::decode(&format!("#{link}")).as_ref(), Ok(&shared));
    let (all, project) = (format!("{shared:?}"), shared.project());
    assert!(all.contains("Zoë") && !all.contains("secret") && !all.contains("revenue"), "{all}");
    assert_eq!(faults(&project), [""; 0]);
    assert_eq!(flow(&project, "sales").body, flow(&shop(&[]), "sales").body);
    assert_eq!(project.layouts, shop(&[]).layouts);
    assert_eq!(sales().samples(), []);
}

#[test]
fn a_link_cut_anywhere_is_called_cut_off() {
    let link = sales().encode().unwrap();
    for length in 0..link.len() {
        assert!(refusal(&link[..length]).contains("cut off"), "{length}");
    }
}

#[test]
fn damaged_newer_and_oversized_links_say_so() {
    let link = sales().encode().unwrap();
    let swapped = format!("{}AAAA{}", &link[..link.len() - 5], &link[link.len() - 1..]);
    for damaged in [&*swapped, "hello", "v1.é€", "v0.AAAA", &packed(b"[]")] {
        assert!(refusal(damaged).contains("damaged"), "{damaged}");
    }
    assert!(refusal(&link.replacen("v1.", "v2.", 1)).contains("made by a newer"));
    let newer = altered(|link| link["files"]["starwright.yaml"] = json!("format: 2\nname: x"));
    assert!(newer.unwrap_err().contains("made by a newer"));
    assert!(refusal(&packed(&vec![b' '; MAX_UNPACKED_BYTES + 1])).contains("8 MB unpacked"));
    let large = [sample("crm.customers", "name", &"x".repeat(MAX_UNPACKED_BYTES))];
    assert!(
        SharedInterface::of(&shop(&[]), "sales", &large).unwrap().encode().unwrap_err().contains("sample rows out")
    );
}

#[test]
fn what_a_link_says_is_checked() {
    let file = |path: &str, text: &str| altered(|link| link["files"][path] = json!(text));
    assert!(file("models/../x.yaml", "{}").unwrap_err().contains("can't hold"));
    assert!(file("interfaces/sales.yaml", "target: dw.a/b").unwrap_err().contains("no project can have"));
    assert!(altered(|link| link["interface"] = json!("other")).unwrap_err().contains("no interface"));
    assert_eq!(file("models/crm.yaml", "files: /elsewhere"), Ok(sales()));
    assert_eq!(file("interfaces/stray.yaml", "target: dw.sales"), Ok(sales()));
    for (column, row) in [("unknown", json!(["a"])), ("name", json!(["a", "b"]))] {
        let rows = json!({"columns": [{"name": column, "data_type": "VARCHAR"}], "rows": [row], "total": 1});
        assert!(altered(|link| link["samples"]["crm.customers"] = rows.clone()).unwrap_err().contains("don't fit"));
    }
}

/// Adds `sales`, and checks that the project is sound and has lost nothing.
fn added(before: &Project) -> (String, Project) {
    let mut after = before.clone();
    let name = sales().add_to(&mut after).unwrap().interface;
    assert_eq!(faults(&after), [""; 0]);
    let changes = format::changes(&after, before).unwrap();
    assert!(changes.iter().all(|change| change.base.is_none() || change.path == "starwright.yaml"));
    (name, after)
}

#[test]
fn an_empty_project_takes_the_names_as_they_are() {
    let (name, project) = added(&project(&[]));
    assert_eq!((&*name, &project.datastores), ("sales", &sales().project().datastores));
}

#[test]
fn a_second_copy_shares_the_sources_and_gets_its_own_table() {
    let (name, project) = added(&shop(&[]));
    let copy = flow(&project, &name);
    assert_eq!((&*name, &*copy.steps[0].name), ("sales_2", "totals_2"));
    assert_eq!(copy.reads, flow(&project, "sales").reads);
    assert_eq!(copy.target.unwrap().table.to_string(), "dw.sales_2");
    assert!(project.layouts.contains_key("sales_2"));
}

#[test]
fn a_source_with_other_filters_is_copied_and_reads_the_same_files() {
    let mine = "resource: mine.csv\ncolumns: {id: INTEGER, customer_id: INTEGER, status: VARCHAR}";
    let before = shop(&[("models/crm/orders.yaml", mine)]);
    assert!(sales().add_to(&mut before.clone()).unwrap().notes[0].contains("`crm.orders_2`"));
    let (name, project) = added(&before);
    let read = &flow(&project, &name).reads[0];
    assert_eq!(read.datastore.filters, ["orders_2.status <> 'test'"]);
    assert_eq!(read.datastore.resource(&read.reference), "mine.csv");
}

#[test]
fn chosen_files_give_a_pattern() {
    let pattern = |names: &[&str]| pattern_of(&names.iter().map(ToString::to_string).collect::<Vec<_>>());
    assert_eq!(pattern(&["orders_2024.csv", "orders_2025.csv"]).unwrap(), "orders_*.csv");
    assert_eq!((pattern(&["a 1.csv"]).unwrap(), pattern(&[])), ("a 1.csv".to_owned(), None));
}

#[test]
fn namesakes_that_differ_are_not_reused() {
    let (name, project) = added(&project(&[
        ("starwright.yaml", "format: 1\nname: mine\nvariables: {least: {type: INTEGER, default: '5'}}"),
        ("models/crm.yaml", "files: mine"),
        ("models/crm/orders.yaml", "columns: {id: VARCHAR}"),
        ("models/other.yaml", "schema: DW"),
        ("models/other/kept.yaml", "resource: Sales\ncolumns: {id: VARCHAR}"),
    ]));
    let copy = flow(&project, &name);
    assert_eq!(copy.reads[0].reference.to_string(), "crm.orders_2");
    assert_eq!((&*copy.variables[0].name, copy.variables[0].value.as_deref()), ("least_2", Some("1")));
    assert_eq!(copy.target.unwrap().table.to_string(), "dw.sales_2");
}
