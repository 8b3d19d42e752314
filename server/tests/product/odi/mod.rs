//! `import odi`, on exports that `sample` writes.

mod mappings;
mod project;
mod refusals;
mod sample;
mod strategies;

use sample::Sample;

use crate::support::{Sandbox, said};

const REPLACE: &str = "IKM SQL Control Append, TRUNCATE";

/// Customer 3 has no order, and order 13 no customer.
fn shop() -> (Sandbox, Sample) {
    let (sandbox, mut sample) = (Sandbox::new(), Sample::default());
    sandbox.write("data/FILES/CUSTOMERS.csv", "a,b,c\n1,Ada,Paris\n2,Bo,\n3,Cy,Lyon\n");
    sandbox.write("data/FILES/ORDERS.csv", "a,b,c\n10,1,5.00\n11,1,7.50\n12,2,20.00\n13,9,1.00\n");
    sample.table("FILES.CUSTOMERS", "ID NUMERIC 9 0 pk, NAME STRING 50, TOWN STRING 50");
    sample.table("FILES.ORDERS", "ID NUMERIC 9 0, CUSTOMER NUMERIC 9 0, AMOUNT NUMERIC 9 2");
    (sandbox, sample)
}

/// What it says. It must succeed.
fn cli(sandbox: &Sandbox, args: &[&str]) -> String {
    let output = sandbox.cli(args);
    assert!(output.status.success(), "{args:?}: {}", said(&output));
    said(&output)
}

/// Gives the report.
fn import(sandbox: &Sandbox, sample: &Sample) -> String {
    sandbox.write("export.xml", sample.xml());
    cli(sandbox, &["import", "odi", "export.xml"])
}

/// Imports and runs it.
fn load(sandbox: &Sandbox, sample: &Sample) -> String {
    let report = import(sandbox, sample);
    sandbox.run().unwrap_or_else(|error| panic!("{error}\n{report}"));
    report
}

fn rows(sandbox: &Sandbox, table: &str) -> Vec<String> {
    sandbox.query(&format!("from dw.{table} order by all"))
}

#[track_caller]
fn has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "there is no {part:?} in:\n{text}");
    }
}
