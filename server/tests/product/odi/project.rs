//! What surrounds the mappings: models, variables, plans, contexts, names, and a second import.

use axum::http::StatusCode;
use serde_json::json;
use starwright_core::api::{ImportOutcome, Imported, OdiFile};

use super::sample::Sample;
use super::{REPLACE, cli, has, import, load, rows, shop};
use crate::http::call;
use crate::support::{Sandbox, said};

fn copy(sample: &mut Sample, name: &str, table: &str, expression: &str) {
    sample.table(table, "ID NUMBER 9");
    sample.interface(name, table, REPLACE).source("C", "FILES.CUSTOMERS").maps(&format!("ID = {expression}"));
}

#[test]
fn a_second_import_follows_odi_only_where_nothing_was_edited() {
    let export = |more: &str| {
        let (_, mut sample) = shop();
        ["A", "B", "C"].iter().for_each(|name| copy(&mut sample, name, &format!("DW.{name}"), &format!("C.ID{more}")));
        sample
    };
    let (sandbox, _) = shop();
    import(&sandbox, &export(""));
    has(&import(&sandbox, &export("")), &["Changed 0 files"]);
    let edited = sandbox.read("interfaces/A.yaml").replace("C.ID", "C.ID + 100");
    sandbox.write("interfaces/A.yaml", &edited);
    let widened = sandbox.read("models/dw/B.yaml").replace("INTEGER", "BIGINT");
    sandbox.write("models/dw/B.yaml", &widened);
    std::fs::rename(sandbox.root().join("interfaces/C.yaml"), sandbox.root().join("interfaces/mine.yaml")).unwrap();

    has(&load(&sandbox, &export(" + 10")), &["1 kept as edited", "Changed 2 files"]);
    assert_eq!((sandbox.read("interfaces/A.yaml"), sandbox.read("models/dw/B.yaml")), (edited, widened));
    assert_eq!(["a", "b", "c"].map(|it| rows(&sandbox, it).remove(0)), ["101", "11", "11"]);
    assert!(!sandbox.root().join("interfaces/C.yaml").exists());
    cli(&sandbox, &["import", "odi", "export.xml", "--replace"]);
    has(&sandbox.read("interfaces/A.yaml"), &["C.ID + 10\n"]);
}

#[test]
fn a_project_without_its_models_waits_for_reverse() {
    let (sandbox, mut sample) = (Sandbox::new(), Sample::default());
    sample.lacks_models = true;
    ["SHOP.ORDERS", "STAGE.ORDERS", "DW.TOTALS"].iter().for_each(|table| drop(sample.table(table, "")));
    sample.interface("Stage", "STAGE.ORDERS", REPLACE).source("O", "SHOP.ORDERS").maps("N = O.N; PRICE = O.PRICE");
    sample
        .interface("Totals", "DW.TOTALS", REPLACE)
        .source("O", "STAGE.ORDERS")
        .maps("MOST = MAX(O.N); TOTAL = SUM(O.N * O.PRICE)");
    has(&import(&sandbox, &sample), &["2 to be finished", "reverse it"]);
    sandbox.write("models/SHOP.yaml", "files: data\n");
    sandbox.write("data/orders.csv", "n,price\n9,1.50\n10,2.25\n");
    has(&said(&sandbox.cli(&["run"])), &["could not tell the types of `N` and `PRICE`"]);

    has(&cli(&sandbox, &["reverse", "SHOP"]), &["dw.TOTALS"]);
    sandbox.run().unwrap();
    assert_eq!(rows(&sandbox, "totals"), ["10|36.00"]);
    has(&import(&sandbox, &sample), &["2 ready to run"]);
}

#[test]
fn models_may_come_before_or_after_their_project() {
    let (_, mut models) = shop();
    models.table("DWH.T", "ID NUMBER 9 pk, NAME VARCHAR2 20, SPARE DATE");
    let mut project = Sample::default();
    project.lacks_models = true;
    ["FILES.CUSTOMERS", "DWH.T"].iter().for_each(|table| drop(project.table(table, "")));
    project.interface("I", "DWH.T", REPLACE).source("C", "FILES.CUSTOMERS").maps("ID = C.ID; NAME = C.NAME");
    for (exports, table) in [([&models, &project], "DWH_dw.T"), ([&project, &models], "DWH.T")] {
        let (sandbox, _) = shop();
        sandbox.write("models/FILES.yaml", "files: data/FILES\n");
        import(&sandbox, exports[0]);
        load(&sandbox, exports[1]);
        assert_eq!(sandbox.query(&format!("from {table} where id = 1")), ["1|Ada|NULL"]);
    }
    let (sandbox, _) = shop();
    sandbox.write("odi/a/PROJ.xml", project.xml());
    sandbox.write("odi/MOD.SnpModel", models.xml());
    sandbox.write("odi/pom.xml", "<project/>");
    has(&cli(&sandbox, &["import", "odi", "odi"]), &["in 2 files", "1 ready to run", "pom.xml"]);
}

#[test]
fn variables_and_user_functions() {
    let (sandbox, mut sample) = shop();
    let project = sample.add("Project", "IProject", &[("ProjectCode", "P"), ("ProjectName", "Shop")]);
    sample.add("Var", "IVar", &[("IProject", &project), ("VarName", "TOWN"), ("VarDatatype", "A"), ("DefV", "Lyon")]);
    let query = sample.text("select max(id) from t");
    sample.add("Var", "IVar", &[("VarName", "LAST"), ("VarDatatype", "N"), ("DefN", "0"), ("ITxtVarIn", &query)]);
    let (syntax, body) = (sample.text("PLUS($(a), $(b)n)"), sample.text("NVL($(a), 0) + $(b)"));
    let function = sample.add("Ufunc", "IUfunc", &[("UfuncName", "Plus"), ("ITxtSyntax", &syntax)]);
    sample.add("UfuncImpl", "IUfuncImpl", &[("IUfunc", &function), ("ITxtImpl", &body)]);
    sample.table("DW.T", "ID NUMBER 9");
    (sample.interface("I", "DW.T", REPLACE).source("C", "FILES.CUSTOMERS"))
        .filter("C.TOWN = '#P.TOWN'")
        .maps("ID = PLUS(C.ID, #GLOBAL.LAST)");
    has(&import(&sandbox, &sample), &["| select max(id) from t", "user function Plus"]);
    has(&said(&sandbox.cli(&["run"])), &["$LAST has no value"]);
    cli(&sandbox, &["run", "--set", "LAST=40"]);
    assert_eq!(rows(&sandbox, "t"), ["43"]);
    has(&import(&sandbox, &sample), &["Changed 0 files"]);
}

#[test]
fn a_variable_takes_the_default_of_its_own_type() {
    let (sandbox, mut sample) = shop();
    for (name, kind, number) in [("A", "A", "7"), ("D", "D", "7"), ("N", "N", "7"), ("NONE", "N", "")] {
        let defaults = [("DefV", "Lyon"), ("DefN", number), ("DefDate", "2011-08-06 19:04:13.0")];
        sample.add("Var", "IVar", &[&[("VarName", name), ("VarDatatype", kind)], &defaults[..]].concat());
    }
    import(&sandbox, &sample);
    let variables = sandbox.engine().project.settings.variables;
    let defaults: Vec<_> = variables.values().map(|it| it.default.as_deref()).collect();
    assert_eq!(defaults, [Some("Lyon"), Some("2011-08-06 19:04:13.0"), Some("7"), None]);
}

#[test]
fn a_text_may_come_in_pieces() {
    let (sandbox, mut sample) = shop();
    let table = sample.table("DW.T", "ID NUMBER 9");
    let interface = sample.add("Pop", "IPop", &[("PopName", "Old"), ("ITable", &table)]);
    let customers = sample.id("FILES.CUSTOMERS");
    sample.add("SourceTab", "ISourceTab", &[("IPop", &interface), ("SrcTabAlias", "C"), ("ITable", &customers)]);
    sample.add("PopCol", "IPopCol", &[("IPop", &interface), ("ColName", "ID"), ("ITxtMap", "900")]);
    for (order, piece) in [("0", "C.I"), ("10", "00"), ("2", "D + 1")] {
        sample.add("Txt", "Id", &[("ITxt", "900"), ("TxtOrd", order), ("Txt", piece)]);
    }
    load(&sandbox, &sample);
    assert_eq!(rows(&sandbox, "t"), ["101", "102", "103"]);
}

#[test]
fn a_datastore_without_its_model_is_a_file_only_if_it_has_a_file_s_name() {
    let (sandbox, mut sample) = (Sandbox::new(), Sample::default());
    for (name, resource) in [("AGES", "ages.txt"), ("PEOPLE", "PEOPLE")] {
        let own = [("TableName", name), ("ResName", resource), ("FileFormat", "D"), ("FileSepField", "3B")];
        let table = sample.add("Table", "ITable", &own);
        sample.add("Col", "ICol", &[("ITable", &table), ("ColName", "A"), ("SourceDt", "STRING")]);
    }
    import(&sandbox, &sample);
    has(&sandbox.read("models/odi_files/AGES.yaml"), &["resource: ages.txt", "delimiter: \";\""]);
    assert!(!sandbox.read("models/odi_tables/PEOPLE.yaml").contains("csv"));
}

#[test]
fn packages_load_plans_and_schedules_become_plans() {
    let (sandbox, mut sample) = shop();
    ["A", "B", "C"].iter().for_each(|name| copy(&mut sample, name, &format!("DW.{name}"), "C.ID"));
    let package = sample.add("Package", "IPackage", &[("PackName", "Night")]);
    let step = |sample: &mut Sample, package: &str, fields: &[(&str, &str)]| {
        sample.add("Step", "IStep", &[&[("IPackage", package)], fields].concat())
    };
    let (a, b) = (sample.id("A"), sample.id("B"));
    let on_failure =
        step(&mut sample, &package, &[("StepType", "F"), ("IPop", &b), ("StepName", "Mend"), ("Nno", "2")]);
    let last = step(&mut sample, &package, &[("StepType", "T"), ("StepName", "Tidy"), ("Nno", "1")]);
    let first = [
        ("StepType", "F"),
        ("IPop", &a),
        ("Nno", "0"),
        ("OkNextStep", &last),
        ("KoNextStep", &on_failure),
        ("KoRetry", "2"),
    ];
    step(&mut sample, &package, &first);
    let tested = sample.add("Package", "IPackage", &[("PackName", "Maybe")]);
    let then = step(&mut sample, &tested, &[("StepType", "F"), ("IPop", &b), ("Nno", "1")]);
    step(&mut sample, &tested, &[("StepType", "VE"), ("StepName", "Is due"), ("Nno", "0"), ("OkNextStep", &then)]);
    sample.add("Package", "IPackage", &[("PackName", "Empty")]);
    sample.add("Scen", "ScenNo", &[("ScenName", "NIGHT_1"), ("IPackage", &package)]);
    let plan = sample.add("LoadPlan", "ILoadPlan", &[("LoadPlanName", "All")]);
    let root = sample.add("LpStep", "ILpStep", &[("ILoadPlan", &plan), ("LpStepType", "SE")]);
    for (order, scenario, is_enabled) in [("1", "NIGHT_1", "1"), ("2", "B", "0"), ("3", "C", "1")] {
        let own = [("ILoadPlan", &*plan), ("ParILpStep", &root), ("LpStepType", "RS"), ("StepOrder", order)];
        sample.add("LpStep", "ILpStep", &[&own[..], &[("ScenName", scenario), ("IndEnabled", is_enabled)]].concat());
    }
    let weekly = [
        ("ScenName", "All"),
        ("IndJobType", "L"),
        ("SType", "W"),
        ("SWeekDay", "1,2"),
        ("SHour", "2"),
        ("SMinute", "30"),
    ];
    sample.add("PlanAgent", "IPlanAgent", &weekly);
    sample.add("PlanAgent", "IPlanAgent", &[("ScenName", "B"), ("SType", "H"), ("SMinute", "5")]);
    sample.add("PlanAgent", "IPlanAgent", &[("ScenName", "C"), ("SType", "D"), ("StatPlan", "D")]);

    has(
        &import(&sandbox, &sample),
        &["`Tidy` is left out", "`Mend` is left out", "It is inactive.", "It runs no mapping"],
    );
    let plans = sandbox.engine().project.plans;
    let shown = plans
        .iter()
        .map(|(name, it)| format!("{name} {:?} {} {}", it.run, it.retries, it.schedule.clone().unwrap_or_default()));
    let expected = [
        r#"All ["A", "C"] 2 cron 30 2 * * 0,1"#,
        r#"B ["B"] 0 cron 5 * * * *"#,
        r#"Maybe ["B", "untranslated: Is due"] 0 cron "#,
        r#"Night ["A"] 2 cron "#,
    ];
    assert_eq!(shown.collect::<Vec<_>>(), expected);
    has(&said(&sandbox.cli(&["check"])), &["plans/Maybe.yaml", "1 error"]);
    has(&cli(&sandbox, &["run", "--plan", "All"]), &["2 steps"]);
}

#[test]
fn contexts_name_variables_and_no_secret_is_copied() {
    let (sandbox, mut sample) = shop();
    sample.table("CRM.PEOPLE", "ID NUMBER 9, PASSWORD VARCHAR2 20");
    sample.table("DW.T", "ID NUMBER 9, A VARCHAR2 99, B VARCHAR2 99");
    let logical = sample.add("Lschema", "ILschema", &[("LschemaName", "CRM")]);
    let url = sample.add("Mtxt", "ITxt", &[("Txt", "jdbc:oracle:thin:@s3cr3t.example:1521")]);
    let server = sample.add("Connect", "IConnect", &[("Pass", "s3cr3t"), ("ITxtJavaUrl", &url)]);
    for (code, schema, is_default) in [("DEV", "CRM_DEV", "1"), ("PROD", "CRM_LIVE", "0")] {
        let context = sample.add("Context", "IContext", &[("ContextCode", code), ("DefCont", is_default)]);
        let physical =
            sample.add("Pschema", "IPschema", &[("SchemaName", schema), ("IConnect", &server), ("WsPass", "s3cr3t")]);
        sample.add("PschemaCont", "Id", &[("IContext", &context), ("ILschema", &logical), ("IPschema", &physical)]);
    }
    sample.add("Var", "IVar", &[("VarName", "FTP_PWD"), ("DefV", "s3cr3t")]);
    sample.add("Var", "IVar", &[("VarName", "AES_KEY"), ("DefV", "s3cr3t")]);
    sample.add("Var", "IVar", &[("VarName", "LINK"), ("DefV", "jdbc:mysql://s3cr3t/db")]);
    let procedure = sample.add("Trt", "ITrt", &[("TrtName", "Prepare"), ("TrtType", "U")]);
    let tasks = [
        ("ORACLE", "delete from t"),
        ("ORACLE", "alter user u identified by s3cr3t"),
        ("JYTHON", "f.open('u', 's3cr3t')"),
        ("", "f.open('u', 's3cr3t')"),
        ("ORACLE", "utl_http.set_authentication(r, 'u', 's3cr3t')"),
    ];
    for (technology, code) in tasks {
        let code = sample.text(code);
        sample.add(
            "LineTrt",
            "OrdTrt",
            &[("ITrt", &procedure), ("DefTechno", technology), ("DefITxt", &code), ("SqlName", "Task")],
        );
    }
    let (package, command) =
        (sample.add("Package", "IPackage", &[("PackName", "P")]), sample.text("OdiFtpGet -USER=u -P=s3cr3t"));
    sample.add("Step", "IStep", &[("IPackage", &package), ("StepType", "SE"), ("ITxtAction", &command)]);
    (sample.interface("I", "DW.T", REPLACE).source("P", "CRM.PEOPLE"))
        .filter("P.PASSWORD = 's3cr3t'")
        .maps("ID = P.ID; A = 'jdbc:oracle:thin:u/s3cr3t@db'; B = vault.decrypt(P.ID, 's3cr3t')");

    let report = import(&sandbox, &sample);
    has(&report, &["procedure Prepare", "| delete from t", "for JYTHON", "calls OdiFtpGet", "CRM_ODBC"]);
    has(&sandbox.read("models/CRM.yaml"), &["connection_from: CRM_ODBC", "schema: CRM_DEV"]);
    has(&sandbox.read("starwright.yaml"), &["PROD:", "connection_from: CRM_PROD_ODBC", "schema: CRM_LIVE"]);
    let files = sandbox.engine().project.files;
    for text in files.values().map(|it| &**it).chain([&*report, &sandbox.read("odi-import.txt")]) {
        assert!(!text.contains("s3cr3t") && !text.contains("jdbc:"), "{text}");
    }
}

#[test]
fn files_are_read_as_odi_describes_them() {
    let (sandbox, mut sample) = shop();
    let format = [
        ("FileFormat", "F"),
        ("FileSepRow", "0d0a"),
        ("TableName", "RATES"),
        ("ResName", "rates.txt"),
        ("IMod", &sample.id("FILES")),
    ];
    let table = sample.add("Table", "ITable", &format);
    for (name, start, width, type_name, pattern) in
        [("CODE", "1", "3", "STRING", ""), ("DAY", "6", "8", "DATE", "ddMMyyyy")]
    {
        let own = [
            ("ITable", &*table),
            ("ColName", name),
            ("FilePos", start),
            ("Bytes", width),
            ("SourceDt", type_name),
            ("ColFormat", pattern),
        ];
        sample.add("Col", "ICol", &own);
    }
    sandbox.write("data/FILES/rates.txt", "EURxx01022024\r\n");
    import(&sandbox, &sample);
    sandbox.write("models/dw/t.yaml", "columns: {code: VARCHAR, day: DATE}\n");
    sandbox.write(
        "interfaces/t.yaml",
        "target: dw.t\nsources: {r: FILES.RATES}\nmappings: {code: r.code, day: r.day}\nload: {strategy: replace}\n",
    );
    sandbox.run().unwrap();
    assert_eq!(rows(&sandbox, "t"), ["EUR|2024-02-01"]);
}

#[test]
fn names_that_are_no_safe_file_names_are_changed() {
    let (sandbox, mut sample) = shop();
    for (name, table) in [("../../up", "DW.A$1"), ("Load", "DW.B"), ("LOAD", "DW.C"), ("Load", "DW.D")] {
        copy(&mut sample, name, table, "C.ID");
    }
    has(&load(&sandbox, &sample), &["It is named `up`", "It is named `A_1`", "It is named `Load_2`", "4 ready to run"]);
    assert_eq!(sandbox.engine().project.interfaces.keys().collect::<Vec<_>>(), ["LOAD", "Load_2", "Load_3", "up"]);
    assert_eq!(rows(&sandbox, "\"A$1\"").len(), 3);
    has(&import(&sandbox, &sample), &["Changed 0 files"]);
}

#[tokio::test]
async fn the_route_gives_what_would_be_made_and_saves_nothing() {
    let (sandbox, mut sample) = shop();
    copy(&mut sample, "A", "DW.A", "C.ID");
    // More than other routes take.
    let padded = sample.xml() + &" ".repeat(25 << 20);
    let ask = |xml: &str| json!({"files": [OdiFile::new("a.xml", xml.as_bytes())]});
    let (status, answer) = call(&sandbox, "POST", "/api/import-odi", ask(&padded)).await;
    assert_eq!(status, StatusCode::OK, "{answer}");
    let imported: Imported = serde_json::from_value(answer).unwrap();
    let entry = &imported.report.objects[0];
    assert_eq!(
        (&*entry.name, entry.outcome, &entry.files[..]),
        ("A", ImportOutcome::Imported, &["interfaces/A.yaml".to_owned()][..])
    );
    assert!(imported.interfaces.contains_key("A") && sandbox.engine().project.interfaces.is_empty());
    let (status, answer) = call(&sandbox, "POST", "/api/import-odi", ask(&padded[..500])).await;
    assert_eq!(status, StatusCode::UNPROCESSABLE_ENTITY);
    has(answer["message"].as_str().unwrap(), &["a.xml:", "cut off"]);
}
