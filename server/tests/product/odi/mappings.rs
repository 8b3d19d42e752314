//! An imported mapping gives the rows that it gives in ODI.

use super::{REPLACE, has, import, load, rows, shop};
use crate::support::said;

#[test]
fn an_interface_s_joins_are_put_in_order() {
    let (sandbox, mut sample) = shop();
    sample.table("DW.SALES", "ID NUMBER 9, WHO VARCHAR2 20, AMOUNT NUMBER 9 2");
    // The optional source comes first, and a filter applies after the outer join.
    (sample.interface("Sales", "DW.SALES", REPLACE).source("C", "FILES.CUSTOMERS").source("O", "FILES.ORDERS"))
        .source("SAME", "FILES.ORDERS")
        .join(["C", "O"], "C.ID = O.CUSTOMER", &[("IndOuter2", "1")])
        .join(["SAME", "O"], "SAME.ID = O.ID", &[])
        .join(["SAME", "C"], "1 = 0", &[("IndEnable", "0")])
        .filter("NVL(C.TOWN, 'none') <> 'Lyon' AND O.ID > 10")
        .maps("ID = O.ID; WHO = SUBSTR(C.NAME, 0, 2) || C.TOWN; AMOUNT = SAME.AMOUNT * 2");
    has(&load(&sandbox, &sample), &["Of 1 mapping: 1 ready to run.", "keeps the rows of `O`"]);
    assert_eq!(rows(&sandbox, "sales"), ["11|AdParis|15.00", "12|Bo|40.00", "13|NULL|2.00"]);
}

#[test]
fn datasets_groups_lookups_and_temporary_interfaces() {
    let (sandbox, mut sample) = shop();
    sample.table("DW.IDLE", "ID NUMBER 9");
    sample.table("DW.TOTALS", "NAME VARCHAR2 20, TOTAL NUMBER 9 2");
    (sample.interface("Idle", "DW.IDLE", REPLACE).source("C", "FILES.CUSTOMERS").maps("ID = C.ID"))
        .dataset("MINUS")
        .source("O", "FILES.ORDERS")
        .maps("ID = O.CUSTOMER");
    sample.interface("Sums", "", REPLACE).source("O", "FILES.ORDERS").maps("WHO = O.CUSTOMER; TOTAL = SUM(O.AMOUNT)");
    (sample.interface("Totals", "DW.TOTALS", REPLACE).source("S", "Sums").source("C", "FILES.CUSTOMERS"))
        .join(["S", "C"], "S.WHO = C.ID", &[("IndLookup", "1")])
        .maps("NAME = C.NAME; TOTAL = S.TOTAL");
    load(&sandbox, &sample);
    assert_eq!(rows(&sandbox, "idle"), ["3"]);
    assert_eq!(rows(&sandbox, "totals"), ["Ada|12.50", "Bo|20.00", "NULL|1.00"]);
    has(&sandbox.read("interfaces/Totals.yaml"), &["S: Sums", "lookups:"]);
}

#[test]
fn what_comes_before_an_outer_join_stays_before_it() {
    let (sandbox, mut sample) = shop();
    sample.table("DW.T", "NAME VARCHAR2 20, FLAG VARCHAR2 9, AMOUNT NUMBER 9 2");
    (sample.mapping("M", false).source("C", "FILES.CUSTOMERS").source("O", "FILES.ORDERS"))
        .add("FILTER F", &["O"], &[("FILTER_CONDITION", "O.AMOUNT < 6")], "")
        .add("EXPRESSION E", &["F"], &[], "FLAG = 'small'")
        .add("JOIN J", &["C", "E"], &[("JOIN_CONDITION", "C.ID = O.CUSTOMER"), ("JOIN_TYPE", "LEFT_OUTER")], "")
        .target("DW.T", "J", "NAME = C.NAME; FLAG = E.FLAG; AMOUNT = O.AMOUNT");
    load(&sandbox, &sample);
    assert_eq!(rows(&sandbox, "t"), ["Ada|small|5.00", "Bo|NULL|NULL", "Cy|NULL|NULL"]);
}

#[test]
fn groups_windows_and_sets_keep_their_rows() {
    let (sandbox, mut sample) = shop();
    for table in ["DW.BIG", "DW.COUNTS", "DW.FIRSTS", "DW.IDS"] {
        sample.table(table, "A NUMBER 9, B NUMBER 9 2");
    }
    (sample.mapping("Big", false).source("O", "FILES.ORDERS"))
        .add("AGGREGATE G", &["O"], &[("HAVING", "SUM(O.AMOUNT) > 10")], "WHO = O.CUSTOMER; TOTAL = SUM(O.AMOUNT)")
        .target("DW.BIG", "G", "A = G.WHO; B = G.TOTAL");
    // Its target doesn't take the key.
    (sample.mapping("Counts", false).source("O", "FILES.ORDERS"))
        .add("AGGREGATE G", &["O"], &[], "WHO = O.CUSTOMER; N = COUNT(*)")
        .target("DW.COUNTS", "G", "A = G.N");
    (sample.mapping("Firsts", false).source("O", "FILES.ORDERS"))
        .add("EXPRESSION E", &["O"], &[], "TOTAL = SUM(O.AMOUNT) OVER (PARTITION BY O.CUSTOMER)")
        .add("FILTER F", &["E"], &[("FILTER_CONDITION", "O.ID = 10")], "")
        .target("DW.FIRSTS", "F", "A = O.ID; B = E.TOTAL");
    (sample.mapping("Ids", false).source("O", "FILES.ORDERS").source("C", "FILES.CUSTOMERS"))
        .add("DISTINCT D", &["O"], &[], "ID = O.CUSTOMER")
        .add("SET S", &["D", "C"], &[("SET_OPERATION_TYPE", "UNION ALL")], "ID = D.ID | C.ID")
        .target("DW.IDS", "S", "A = S.ID; B = 1");
    load(&sandbox, &sample);
    assert_eq!(rows(&sandbox, "big"), ["1|12.50", "2|20.00"]);
    assert_eq!(rows(&sandbox, "counts"), ["1|NULL", "1|NULL", "2|NULL"]);
    assert_eq!(rows(&sandbox, "firsts"), ["10|12.50"]);
    assert_eq!(rows(&sandbox, "ids"), ["1|1.00", "1|1.00", "2|1.00", "2|1.00", "3|1.00", "9|1.00"]);
    assert!(!sandbox.root().join("interfaces/Big_G.yaml").exists());
}

#[test]
fn several_targets_share_a_step() {
    let (sandbox, mut sample) = shop();
    sample.table("DW.PARIS", "ID NUMBER 9");
    sample.table("DW.REST", "ID NUMBER 9");
    (sample.mapping("M", false).add("DATASET D", &[], &[], ""))
        .add("DATASTORE O FILES.ORDERS in D", &[], &[], "")
        .add("DATASTORE C FILES.CUSTOMERS in D", &[], &[], "")
        .add("JOIN J in D", &[], &[("JOIN_CONDITION", "D.O.CUSTOMER = D.C.ID")], "")
        .add("SPLITTER S", &["D"], &[], "")
        .branch("S", "YES", &[("SPLIT_CONDITION", "D.C.TOWN = 'Paris'")])
        .branch("S", "NO", &[("REMAINDER", "true")])
        .target("DW.PARIS", "YES", "ID = D.O.ID")
        .target("DW.REST", "NO", "ID = D.O.ID");
    load(&sandbox, &sample);
    assert_eq!((rows(&sandbox, "paris"), rows(&sandbox, "rest")), (vec!["10".into(), "11".into()], vec!["12".into()]));
    for interface in ["M_PARIS", "M_REST"] {
        has(&sandbox.read(&format!("interfaces/{interface}.yaml")), &[": M_join"]);
    }
}

#[test]
fn reusable_mappings_and_lookups() {
    let (sandbox, mut sample) = shop();
    sample.table("DW.T", "NAME VARCHAR2 20, N NUMBER 9");
    (sample.mapping("Names", true).source("C", "FILES.CUSTOMERS")).add(
        "OUTPUTSIGNATURE OUT",
        &["C"],
        &[],
        "ID = C.ID; NAME = UPPER(C.NAME)",
    );
    (sample.mapping("Doubled", true).add("INPUTSIGNATURE IN1", &[], &[], ""))
        .add("FILTER F", &["IN1"], &[("FILTER_CONDITION", "IN1.X > 10")], "")
        .add("OUTPUTSIGNATURE OUT", &["F"], &[], "WHO = IN1.WHO; Y = IN1.X * 2");
    (sample.mapping("M", false).source("O", "FILES.ORDERS").add("REUSABLEMAPPING N Names", &[], &[], ""))
        .add("REUSABLEMAPPING D Doubled", &["O"], &[], "X = O.ID; WHO = O.CUSTOMER")
        .add("LOOKUP L", &["D", "N"], &[("JOIN_CONDITION", "D.WHO = N.ID")], "")
        .target("DW.T", "L", "NAME = N.NAME; N = D.Y");
    has(&load(&sandbox, &sample), &["The lookup of `N` is a left join", "written out in each mapping"]);
    assert_eq!(rows(&sandbox, "t"), ["ADA|22", "BO|24", "NULL|26"]);
}

#[test]
fn a_lookup_of_a_single_row_never_repeats_one() {
    let (sandbox, mut sample) = shop();
    for (name, rule) in [("EVERY", "ALL_ROWS"), ("ONE", "ERROR_WHEN_MULTIPLE_ROW")] {
        let rules = [("JOIN_CONDITION", "C.ID = O.CUSTOMER"), ("LOOKUP_TYPE", rule)];
        let [wired, held] = ["WIRED", "HELD"].map(|it| format!("DW.{name}_{it}"));
        [&wired, &held].iter().for_each(|table| drop(sample.table(table, "ID NUMBER 9")));
        (sample.mapping(&wired, false).source("C", "FILES.CUSTOMERS").source("O", "FILES.ORDERS"))
            .add("LOOKUP L", &["C", "O"], &rules, "")
            .target(&wired, "L", "ID = O.ID");
        (sample.mapping(&held, false).add("DATASET D", &[], &[], ""))
            .add("DATASTORE C FILES.CUSTOMERS in D", &[], &[], "")
            .add("DATASTORE O FILES.ORDERS in D", &[], &[], "")
            .add("LOOKUP L in D", &[], &rules, "")
            .target(&held, "D", "ID = O.ID");
    }
    import(&sandbox, &sample);
    let run = said(&sandbox.cli(&["run"]));
    has(&run, &["DW_ONE_WIRED failed", "DW_ONE_HELD failed"]);
    for table in ["every_wired", "every_held"] {
        assert_eq!(rows(&sandbox, table), ["10", "11", "12", "NULL"], "{run}");
    }
}

#[test]
fn a_lookup_s_default_values_are_not_dropped() {
    let (sandbox, mut sample) = shop();
    for (name, defaults) in [("PLAIN", " ID  NAME "), ("FILLED", " ID -1 NAME ")] {
        let table = format!("DW.{name}");
        sample.table(&table, "ID NUMBER 9");
        let diagram = ("XMLDiagramSettings", "<xmi:XMI xmlns:xmi='http://www.omg.org/spec/XMI'/>");
        (sample.mapping(name, false).source("O", "FILES.ORDERS"))
            .add("DATASTORE C FILES.CUSTOMERS", &[], &[], "ID = ; NAME = ")
            .add("LOOKUP L", &["O", "C"], &[("JOIN_CONDITION", "C.ID = O.CUSTOMER"), ("$LAD$", defaults), diagram], "")
            .target(&table, "L", "ID = C.ID");
    }
    has(&import(&sandbox, &sample), &["1 ready to run, 1 to be finished", "has default values", "ID -1 NAME"]);
    super::cli(&sandbox, &["run", "PLAIN"]);
    assert_eq!(rows(&sandbox, "plain"), ["1", "1", "2", "NULL"]);
}

#[test]
fn an_lkm_may_be_what_empties_the_target() {
    let (sandbox, mut sample) = shop();
    sample.table("DW.T", "ID NUMBER 9");
    (sample.mapping("M", false).source("C", "FILES.CUSTOMERS"))
        .add("DATASTORE T DW.T", &["C"], &[], "ID = C.ID")
        .module("T", ("A", "LKM Spark to Hive"), "OVERWRITE_TARGET_TABLE");
    load(&sandbox, &sample);
    sandbox.write("data/FILES/CUSTOMERS.csv", "a,b,c\n4,Di,Nice\n");
    sandbox.run().unwrap();
    assert_eq!(rows(&sandbox, "t"), ["4"]);
}

#[test]
fn an_untranslated_part_fails_its_interface_alone() {
    let (sandbox, mut sample) = shop();
    for table in ["DW.GOOD", "DW.CALL", "DW.PIVOTED", "DW.ODD", "DW.AFTER"] {
        sample.table(table, "ID NUMBER 9, NAME VARCHAR2 20");
    }
    sample.interface("Good", "DW.GOOD", REPLACE).source("C", "FILES.CUSTOMERS").maps("ID = C.ID");
    sample
        .interface("Call", "DW.CALL", REPLACE)
        .source("C", "FILES.CUSTOMERS")
        .maps("ID = C.ID; NAME = tidy.up(C.NAME)");
    sample.interface("After", "DW.AFTER", REPLACE).source("C", "DW.CALL").maps("ID = C.ID");
    sample.interface("Odd", "DW.ODD", "IKM Our Own Way").source("C", "FILES.CUSTOMERS").maps("ID = C.ID");
    (sample.mapping("Pivoted", false).source("C", "FILES.CUSTOMERS").add("PIVOT P", &["C"], &[], "ID = C.ID")).target(
        "DW.PIVOTED",
        "P",
        "ID = 1",
    );
    let report = import(&sandbox, &sample);
    has(&report, &["2 ready to run, 3 to be finished", "| tidy.up(C.NAME)", "of the type PIVOT", "IKM Our Own Way"]);
    assert!(report.contains(&sandbox.read("odi-import.txt")));
    let line = sandbox.read("interfaces/Call.yaml").lines().position(|it| it.contains("tidy.up")).unwrap() + 1;
    let check = said(&sandbox.cli(&["check"]));
    has(
        &check,
        &[&format!("interfaces/Call.yaml:{line}"), "interfaces/Odd.yaml", "interfaces/Pivoted.yaml", "3 errors"],
    );
    for name in ["Call", "Odd", "Pivoted"] {
        assert!(!sandbox.cli(&["run", name]).status.success());
    }
    let run = sandbox.cli(&["run"]);
    assert!(!run.status.success());
    has(
        &said(&run),
        &["Good succeeded", "Call failed", "Odd failed", "After skipped", &format!("interfaces/Call.yaml:{line}")],
    );
    assert_eq!(
        sandbox.query("select table_name from duckdb_tables() where schema_name = 'dw' and estimated_size > 0"),
        ["GOOD"]
    );
    // The error of an edit stops the whole run, as anywhere.
    sandbox.write("interfaces/Good.yaml", sandbox.read("interfaces/Good.yaml").replace("C.ID", "C.NONE"));
    assert!(!said(&sandbox.cli(&["run"])).contains("Call failed"));
}

#[test]
fn only_oracle_converts_a_column_with_oracle_s_formats() {
    let (sandbox, mut sample) = shop();
    sample.table("FILES.DAYS", "DAY DATE");
    sandbox.write("data/FILES/DAYS.csv", "a\n1924-02-01\n");
    for table in ["DW.T", "HIVE.T"] {
        sample.table(table, "DAY VARCHAR 20");
        sample.interface(table, table, REPLACE).source("D", "FILES.DAYS").maps("DAY = D.DAY");
    }
    load(&sandbox, &sample);
    assert_eq!(sandbox.query("from dw.t, hive.t h"), ["01-FEB-24|1924-02-01"]);
}
