//! What an IKM, its options, the update key and a sequence come to.

use super::{REPLACE, has, import, load, rows, shop};
use crate::support::said;

const MOVED: &str = "a,b,c\n1,Ann,Nice\n2,Bo,\n4,Di,Ulm\n";

#[test]
fn an_incremental_update_merges_by_its_update_key() {
    let (sandbox, mut sample) = shop();
    sample.table("DW.T", "ID NUMBER 9, NAME VARCHAR2 20, TOWN VARCHAR2 20, SEEN DATE");
    (sample.interface("I", "DW.T", "IKM Oracle Incremental Update").source("C", "FILES.CUSTOMERS"))
        .filter("C.NAME <> 'Gone'")
        .maps("ID* = C.ID; NAME+ = C.NAME; TOWN = C.TOWN; SEEN = SYSDATE");
    load(&sandbox, &sample);
    sandbox.write("data/FILES/CUSTOMERS.csv", format!("{MOVED}3,Gone,Lyon\n"));
    sandbox.run().unwrap();
    let stored = sandbox.query("select id, name, town, seen = min(seen) over () from dw.t order by id");
    assert_eq!(stored, ["1|Ada|Nice|false", "2|Bo|NULL|true", "3|Cy|Lyon|true", "4|Di|Ulm|false"]);
}

#[test]
fn scd_behaviour_gives_a_dimension_its_roles() {
    let (sandbox, mut sample) = shop();
    let columns = "K NUMBER pk SK, ID NUMBER 9 NK, NAME VARCHAR2 20 OC, TOWN VARCHAR2 20 IR, CUR NUMBER 1 CR, A DATE ST, B DATE ED";
    sample.table("DW.T", columns);
    sample.table("DW.COPY", "ID NUMBER 9");
    (sample.interface("I", "DW.T", "IKM Oracle Slowly Changing Dimension").source("C", "FILES.CUSTOMERS"))
        .maps("K = S.NEXTVAL; ID = C.ID; NAME = C.NAME; TOWN = C.TOWN; CUR = 1; A = SYSDATE; B = SYSDATE");
    sample.interface("Copy", "DW.COPY", REPLACE).source("T", "DW.T").filter("T.CUR = 1").maps("ID = T.ID");
    load(&sandbox, &sample);
    sandbox.write("data/FILES/CUSTOMERS.csv", MOVED);
    sandbox.run().unwrap();
    assert_eq!(
        sandbox.query("select k, name, town, cur from dw.t where id = 1 order by k"),
        ["1|Ann|Paris|false", "4|Ann|Nice|true"]
    );
    assert_eq!(rows(&sandbox, "copy"), ["1", "2", "3", "4"]);
}

#[test]
fn a_sequence_numbers_a_dimension_a_fact_and_a_log() {
    let (sandbox, mut sample) = shop();
    sample.table("DW.DIM", "K NUMBER 9 pk, ID NUMBER 9");
    sample.table("DW.FACT", "K NUMBER 9 pk, ID NUMBER 9, WHO NUMBER 9");
    sample.table("DW.LOG", "K NUMBER 9 pk, TOWN VARCHAR2 20");
    let append = "IKM SQL Control Append";
    sample.interface("Dim", "DW.DIM", append).source("C", "FILES.CUSTOMERS").maps("K* = S.NEXTVAL; ID = C.ID");
    (sample.interface("Fact", "DW.FACT", append).source("O", "FILES.ORDERS").source("D", "DW.DIM"))
        .join(["O", "D"], "O.CUSTOMER = D.ID", &[])
        .maps("K = S.NEXTVAL; ID = O.ID; WHO = D.K");
    sample.interface("Log", "DW.LOG", append).source("C", "FILES.CUSTOMERS").maps("K = S.NEXTVAL; TOWN = C.TOWN");
    load(&sandbox, &sample);
    has(&sandbox.read("models/dw/DIM.yaml"), &["role: surrogate_key", "role: natural_key"]);
    sandbox.write("data/FILES/CUSTOMERS.csv", MOVED);
    sandbox.write("data/FILES/ORDERS.csv", "a,b,c\n8,4,1.00\n12,2,20.00\n");
    sandbox.run().unwrap();
    assert_eq!(rows(&sandbox, "fact"), ["1|10|1", "2|11|1", "3|12|2", "4|8|4"]);
    assert_eq!(sandbox.query("select count(*), max(k) from dw.log"), ["6|6"]);
}

#[test]
fn feeds_of_one_target_are_combined_and_copies_are_not() {
    let (sandbox, mut sample) = shop();
    sample.table("DW.T", "ID NUMBER 9");
    sample.interface("First", "DW.T", REPLACE).source("C", "FILES.CUSTOMERS").maps("ID = C.ID");
    let mut copies = sample.clone();
    sample.interface("Then", "DW.T", "IKM SQL Control Append").source("O", "FILES.ORDERS").maps("ID = O.ID");
    load(&sandbox, &sample);
    sandbox.run().unwrap();
    assert_eq!(rows(&sandbox, "t").len(), 7);
    has(&import(&sandbox, &sample), &["Changed 0 files"]);

    let (sandbox, _) = shop();
    copies.interface("Copy", "DW.T", "IKM SQL Control Append").source("C", "FILES.CUSTOMERS").maps("ID = C.ID");
    has(&import(&sandbox, &copies), &["2 to be finished"]);
    has(&said(&sandbox.cli(&["run"])), &["a target has one interface"]);
}

#[test]
fn flow_control_lets_rejects_pass() {
    let (sandbox, mut sample) = shop();
    let (parent, child) =
        (sample.table("DW.C", "ID NUMBER 9 pk"), sample.table("DW.O", "ID NUMBER 9, WHO NUMBER 9, AMOUNT NUMBER 9 2"));
    let reference = sample.add(
        "Join",
        "IJoin",
        &[("ITableFk", &child), ("ITablePk", &parent), ("FkName", "FK_WHO"), ("CheckStat", "0")],
    );
    sample.add(
        "JoinCol",
        "Pos",
        &[("IJoin", &reference), ("IColFk", &sample.id("DW.O.WHO")), ("IColPk", &sample.id("DW.C.ID"))],
    );
    for (name, text, is_checked) in [("SMALL", "O.AMOUNT < 10", "1"), ("NEVER", "O.ID = 0", "0")] {
        let text = sample.text(text);
        sample.add(
            "Cond",
            "ICond",
            &[("ITable", &child), ("CondName", name), ("ITxtCondSql", &text), ("CheckFlow", is_checked)],
        );
    }
    sample.interface("C", "DW.C", REPLACE).source("C", "FILES.CUSTOMERS").maps("ID = C.ID");
    (sample.interface("O", "DW.O", &format!("{REPLACE}, FLOW_CONTROL")).source("O", "FILES.ORDERS"))
        .maps("ID = O.ID; WHO = O.CUSTOMER; AMOUNT = O.AMOUNT");
    load(&sandbox, &sample);
    assert_eq!(rows(&sandbox, "o"), ["10|1|5.00", "11|1|7.50"]);
    has(&sandbox.read("models/dw/O.yaml"), &["static: false", "flow: false"]);
}

#[test]
fn flow_control_checks_for_null_but_not_against_a_table_that_nothing_loads() {
    let (sandbox, mut sample) = shop();
    let (parent, child) =
        (sample.table("DW.P", "ID NUMBER 9 pk"), sample.table("DW.T", "ID NUMBER 9, TOWN VARCHAR2 20"));
    let reference = sample.add("Join", "IJoin", &[("ITableFk", &child), ("ITablePk", &parent), ("FkName", "FK")]);
    sample.add(
        "JoinCol",
        "Pos",
        &[("IJoin", &reference), ("IColFk", &sample.id("DW.T.ID")), ("IColPk", &sample.id("DW.P.ID"))],
    );
    (sample.interface("I", "DW.T", &format!("{REPLACE}, FLOW_CONTROL")).source("C", "FILES.CUSTOMERS"))
        .maps("ID = C.ID; TOWN! = C.TOWN");
    has(&load(&sandbox, &sample), &["`FK` is inactive"]);
    assert_eq!(rows(&sandbox, "t"), ["1|Paris", "3|Lyon"]);
}

#[test]
fn a_source_s_key_is_not_the_target_s_where_a_join_repeats_it() {
    let (sandbox, mut sample) = shop();
    sample.table("DW.T", "K NUMBER 9 pk, WHO NUMBER 9, AMOUNT NUMBER 9 2");
    (sample.interface("I", "DW.T", "IKM SQL Control Append, FLOW_CONTROL").source("C", "FILES.CUSTOMERS"))
        .source("O", "FILES.ORDERS")
        .join(["C", "O"], "C.ID = O.CUSTOMER", &[])
        .maps("K = S.NEXTVAL; WHO = C.ID; AMOUNT = O.AMOUNT");
    load(&sandbox, &sample);
    assert_eq!(sandbox.query("select count(distinct k), sum(amount) from dw.t"), ["3|32.50"]);
}

#[test]
fn of_two_copies_the_one_that_a_package_runs_loads() {
    let (sandbox, mut sample) = shop();
    sample.table("DW.T", "ID NUMBER 9");
    sample.interface("Copy of I", "DW.T", REPLACE).source("C", "FILES.CUSTOMERS").maps("ID = C.ID + 10");
    sample.interface("I", "DW.T", REPLACE).source("C", "FILES.CUSTOMERS").maps("ID = C.ID");
    let package = sample.add("Package", "IPackage", &[("PackName", "Night")]);
    sample.add("Step", "IStep", &[("IPackage", &package), ("StepType", "F"), ("IPop", &sample.id("I"))]);
    has(&load(&sandbox, &sample), &["No package runs it"]);
    assert_eq!(rows(&sandbox, "t"), ["1", "2", "3"]);
}

#[test]
fn a_module_that_may_delete_gets_no_strategy() {
    for module in ["IKM Oracle Incremental Update with Deletes", "IKM Oracle Incremental Update, DELETE_MISSING"] {
        let (sandbox, mut sample) = shop();
        sample.table("DW.T", "ID NUMBER 9 pk");
        sample.interface("I", "DW.T", module).source("C", "FILES.CUSTOMERS").maps("ID = C.ID");
        has(&import(&sandbox, &sample), &["It has no strategy yet"]);
        assert!(sandbox.run().is_err());
    }
}
