//! A translated expression gives in a load what the original gives in Oracle.

use starwright::service;
use starwright_core::design::import::oracle::{self, Column, Scope, Type, UserFunction, Variable};
use starwright_core::expr::Functions;

use crate::support::{Sandbox, said};

/// A column with its types in Starwright and in Oracle, and its value. `empty` stands for a column that holds empty text.
type Sample = (&'static str, &'static str, &'static str, &'static str);
const COLUMNS: &[Sample] = &[
    ("name", "VARCHAR", "VARCHAR2", "ABCDEFG"),
    ("padded", "VARCHAR", "CHAR", "\"A  \""),
    ("digits", "VARCHAR", "VARCHAR2", "12.50"),
    ("written", "VARCHAR", "VARCHAR2", "2024-01-31 13:05:09"),
    ("no_text", "VARCHAR", "VARCHAR2", ""),
    ("seven", "BIGINT", "NUMBER", "7"),
    ("price", "DECIMAL(9,2)", "NUMBER", "0.50"),
    ("no_number", "DECIMAL(38,10)", "NUMBER", ""),
    ("birthday", "DATE", "DATE", "2000-02-29"),
    ("moment", "TIMESTAMP", "DATE", "2024-01-31 13:05:09"),
    ("no_date", "TIMESTAMP", "DATE", ""),
    ("stamp", "TIMESTAMP", "TIMESTAMP", "2024-01-31 13:05:09.75"),
];
const VARIABLES: &[(&str, &str, &str)] = &[
    ("rate", "DECIMAL(9,2)", "0.20"),
    ("region", "VARCHAR", "north"),
    ("blank", "VARCHAR", ""),
    ("year", "VARCHAR", "2024"),
];
const FUNCTIONS: &[(&str, &[&str], &str)] = &[
    ("OrElse", &["value", "default"], "NVL($(value), $(default))"),
    ("Next", &["n"], "$(n) + 1"),
    ("Shown", &["d", "format"], "TO_CHAR($(d), $(format))"),
    ("Endless", &["n"], "Endless($(n))"),
];

struct Shop;

impl Scope for Shop {
    fn column(&self, parts: &[String]) -> Result<Column, String> {
        let column =
            |text: &str, value_type| Column { text: text.to_owned(), value_type, may_be_empty: text.contains('(') };
        match parts.join(".").as_str() {
            "empty" => Ok(column("left(s.name, 0)", Type::Text)),
            "untyped" => Ok(column("s.seven", Type::Unknown)),
            name => {
                let (_, stored, declared, _) = COLUMNS.iter().find(|it| it.0 == name).ok_or("there is no column")?;
                Ok(column(&format!("s.{name}"), Type::of(&stored.parse().unwrap(), declared)))
            }
        }
    }

    fn variable(&self, name: &str) -> Option<Variable> {
        let name = name.trim_start_matches("SHOP.").to_lowercase();
        let (_, data_type, default) = VARIABLES.iter().find(|it| it.0 == name)?;
        Some(Variable { name, data_type: data_type.parse().unwrap(), default: Some((*default).to_owned()) })
    }

    fn function(&self, name: &str) -> Option<UserFunction> {
        let (_, parameters, body) = FUNCTIONS.iter().find(|it| it.0 == name)?;
        let parameters = parameters.iter().map(|it| (*it).to_owned()).collect();
        Some(UserFunction { name: name.to_lowercase(), parameters, body: (*body).to_owned() })
    }
}

fn translated(text: &str, wanted: Type) -> oracle::Translated {
    oracle::translate(text, wanted, &Shop, &mut Functions::new()).unwrap()
}

/// Loads each expression into a column of its own type. `rows` override the `name` and `seven` of the usual row.
fn loaded(expressions: &[&str], rows: &[[&str; 2]]) -> Vec<Vec<String>> {
    let (sandbox, mut functions) = (Sandbox::new(), Functions::new());
    let translate = |text: &&str| {
        oracle::translate(text, Type::Unknown, &Shop, &mut functions).unwrap_or_else(|it| panic!("{text}: {it}"))
    };
    let all: Vec<oracle::Translated> = expressions.iter().map(translate).collect();
    let variables =
        VARIABLES.iter().map(|(name, of, default)| format!("{name}: {{type: '{of}', default: '{default}'}}"));
    let (variables, functions) = (Vec::from_iter(variables).join(", "), serde_json::json!(functions));
    let settings = sandbox.read("starwright.yaml");
    sandbox.write("starwright.yaml", format!("{settings}variables: {{{variables}}}\nfunctions: {functions}\n"));
    let line = |field: &dyn Fn(&Sample) -> String| Vec::from_iter(COLUMNS.iter().map(field)).join(",");
    let row = |[name, seven]: &[&str; 2]| {
        line(&|it| {
            (if it.0 == "name" {
                name
            } else if it.0 == "seven" {
                seven
            } else {
                it.3
            })
            .to_owned()
        }) + "\n"
    };
    sandbox.write("data/s.csv", line(&|it| it.0.to_owned()) + "\n" + &String::from_iter(rows.iter().map(row)));
    let types = Vec::from_iter(all.iter().map(|it| it.value_type.data_type().map_or("VARCHAR".into(), String::from)));
    let mappings = Vec::from_iter(types.iter().zip(&all).map(|(of, it)| (of.as_str(), it.text.as_str())));
    sandbox.map(&line(&|it| format!("{}: '{}'", it.0, it.1)), &mappings);
    let output = sandbox.command().arg("run").env("STARWRIGHT_CLOCK", "2030-06-15T10:20:30.5Z").output().unwrap();
    assert!(output.status.success(), "{}", said(&output));
    let shown = |(value, it): (Option<String>, &oracle::Translated)| match (value, it.value_type) {
        (None, _) => "NULL".to_owned(),
        (Some(text), Type::Char | Type::Text) => format!("'{text}'"),
        (Some(text), _) if text.contains('.') => text.trim_end_matches('0').trim_end_matches('.').to_owned(),
        (Some(text), _) => text.trim_end_matches(" 00:00:00").to_owned(),
    };
    let rows =
        service::whole_query(&sandbox.engine(), "FROM dw.t ORDER BY c0", service::QueryLimits::USUAL).unwrap().rows;
    rows.into_iter().map(|row| row.into_iter().zip(&all).map(shown).collect()).collect()
}

const USUAL_ROW: [[&str; 2]; 1] = [["ABCDEFG", "7"]];

#[test]
fn each_example_has_oracle_s_value_or_is_refused() {
    let mut wrong = Vec::new();
    for section in include_str!("oracle_examples.txt").split("\n## ").skip(1) {
        let examples = section.lines().filter_map(|line| line.split_once(" => "));
        let (refused, examples): (Vec<_>, Vec<_>) = examples.partition(|(_, expected)| expected.starts_with('!'));
        for (text, reason) in refused {
            let mut functions = Functions::new();
            let outcome = oracle::translate(text, Type::Unknown, &Shop, &mut functions);
            if !outcome.as_ref().is_err_and(|it| it.reason.contains(&reason[2..]) && functions.is_empty()) {
                wrong.push(format!("{text} => {outcome:?}"));
            }
        }
        let values = loaded(&Vec::from_iter(examples.iter().map(|it| it.0)), &USUAL_ROW).remove(0);
        for ((text, expected), value) in examples.into_iter().zip(values).filter(|((_, expected), it)| it != expected) {
            wrong.push(format!("{text} => {value}, not {expected}, by {}", translated(text, Type::Unknown).text));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

const ROWS: [[&str; 2]; 4] = [["a", "1"], ["b", "1"], ["", "2"], ["d", ""]];

#[test]
fn aggregates_have_oracle_s_values() {
    let examples = [
        ("COUNT(*) || COUNT(empty) || COUNT(DISTINCT seven)", "'402'"),
        ("SUM(seven) || ' ' || SUM(digits)", "'4 50'"),
        ("ROUND(AVG(seven), 3)", "1.333"),
        ("MEDIAN(seven)", "1"),
        ("MAX(DECODE(seven, 0, NULL, seven + 8))", "'9'"),
        ("STDDEV(DECODE(seven, 2, 5))", "0"),
        ("LISTAGG(name, '; ') WITHIN GROUP (ORDER BY seven DESC, name)", "'d; a; b'"),
        ("LISTAGG(empty) WITHIN GROUP (ORDER BY NULL)", "NULL"),
        ("MAX(name) KEEP (DENSE_RANK FIRST ORDER BY seven)", "'b'"),
        ("MIN(name) KEEP (DENSE_RANK LAST ORDER BY seven)", "'d'"),
        ("SUBSTR(MAX(written), -MAX(seven), MIN(seven))", "'0'"),
        ("ADD_MONTHS(MAX(birthday), COUNT(*))", "2000-06-30"),
    ];
    assert_eq!(loaded(&examples.map(|it| it.0), &ROWS), [examples.map(|it| it.1)]);
}

#[test]
fn analytic_functions_have_oracle_s_values() {
    let examples = [
        ("name", "'a' 'b' 'd' NULL"),
        ("ROW_NUMBER() OVER (ORDER BY name)", "1 2 3 4"),
        ("RANK() OVER (ORDER BY seven DESC)", "3 3 1 2"),
        ("DENSE_RANK() OVER (ORDER BY seven DESC NULLS LAST)", "2 2 3 1"),
        ("LAG(seven, 1, 0.5) OVER (ORDER BY name)", "0.5 1 1 NULL"),
        ("LAST_VALUE(seven) IGNORE NULLS OVER (ORDER BY name)", "1 1 1 2"),
        ("SUM(seven) OVER (ORDER BY name ROWS 1 PRECEDING)", "1 2 1 2"),
        ("COUNT(seven) OVER (ORDER BY moment + seven RANGE BETWEEN 1 PRECEDING AND CURRENT ROW)", "2 2 0 3"),
        ("RATIO_TO_REPORT(seven) OVER ()", "0.25 0.25 NULL 0.5"),
        ("MAX(name) KEEP (DENSE_RANK FIRST ORDER BY price) OVER (PARTITION BY seven)", "'b' 'b' 'd' NULL"),
    ];
    let rows = loaded(&examples.map(|it| it.0), &ROWS);
    for (at, (text, expected)) in examples.into_iter().enumerate() {
        assert_eq!(Vec::from_iter(rows.iter().map(|row| row[at].as_str())).join(" "), expected, "{text}");
    }
}

#[test]
fn a_translation_is_what_one_would_write() {
    for (text, wanted, expected, assumptions) in [
        ("NVL(name, 'x')", Type::Text, "coalesce(s.name, 'x')", 0),
        ("name || ' ' || seven", Type::Text, "concat(s.name, ' ', s.seven)", 0),
        ("LOWER(TRIM(SUBSTR(name, 0, 10)))", Type::Text, "nullif(lower(trim(substr(s.name, 1, 10), ' ')), '')", 0),
        (
            "DECODE(seven, 0, NULL, price / seven)",
            Type::Decimal,
            "CASE s.seven WHEN 0 THEN NULL ELSE s.price / s.seven END",
            0,
        ),
        ("TO_CHAR(moment, 'YYYYMMDD')", Type::Integer, "strftime(s.moment, '%Y%m%d')", 0),
        ("moment < TO_DATE('31/12/9999', 'DD/MM/YYYY')", Type::Condition, "s.moment < DATE '9999-12-31'", 0),
        ("SYSTIMESTAMP", Type::Date, "date_trunc('second', localtimestamp)", 1),
        ("price", Type::Text, "oracle_to_char(s.price)", 1),
        ("OrElse(name, 'x')", Type::Text, "orelse(s.name, 'x')", 0),
        ("untyped = 1", Type::Condition, "s.seven = 1", 0),
        ("untyped + 1", Type::Unknown, "s.seven + 1", 1),
    ] {
        let found = translated(text, wanted);
        assert_eq!((found.text.as_str(), found.assumptions.len()), (expected, assumptions), "{text}");
    }
}

#[test]
fn a_function_of_the_project_is_never_changed() {
    let mut functions: Functions = serde_json::from_str(r#"{"oracle_upper": {"of": ["s"], "is": "s"}}"#).unwrap();
    for _ in 0..2 {
        let found = oracle::translate("UPPER(name)", Type::Text, &Shop, &mut functions).unwrap();
        assert_eq!(
            (found.text.as_str(), functions.len(), functions[0].is.as_str()),
            ("oracle_upper_2(s.name)", 2, "s")
        );
    }
    let own = UserFunction { name: "lower".into(), parameters: vec!["a".into()], body: "LOWER($(a))".into() };
    assert_eq!(oracle::define(&own, &Shop, &mut functions).unwrap().text, "odi_lower");
}

#[test]
fn a_sequence_is_known_however_it_is_written() {
    let object = r#"<%=odiRef.getObjectName("L", "KEYS", "D")%>.nextval"#;
    for text in ["KEYS.NEXTVAL", "(DW.KEYS.nextval)", ":SHOP.KEYS_NEXTVAL", "#KEYS_NEXTVAL", object] {
        assert_eq!(oracle::sequence(text).as_deref(), Some("KEYS"), "{text}");
    }
    assert_eq!(oracle::sequence("KEYS.NEXTVAL + 1"), None);
}

/// Each of these needs its operand more than once. Doubled at each level, none would fit an expression.
#[test]
fn nesting_does_not_multiply_a_translation() {
    for (level, start, value) in [
        ("GREATEST(@, seven)", "1", "7"),
        ("DECODE(@, NULL, 0, seven, 7, 1)", "seven", "7"),
        ("MOD(@, seven + 1)", "seven", "7"),
        ("SUBSTR(@, -seven, seven)", "name", "'ABCDEFG'"),
        ("INSTR(name, 'G', @, 1)", "2", "7"),
        ("INITCAP(@)", "name", "'Abcdefg'"),
        ("ADD_MONTHS(@, 1)", "birthday", "2001-05-31"),
        ("TRUNC(@, 'W')", "birthday", "2000-02-29"),
    ] {
        let nested = (0..15).fold(start.to_owned(), |inner, _| level.replace('@', &inner));
        assert!(translated(&nested, Type::Unknown).text.len() < 3_000, "{level}");
        assert_eq!(loaded(&[&nested], &USUAL_ROW), [[value]], "{level}");
    }
    assert_eq!(loaded(&[&format!("LENGTH({})", ["name"; 300].join(" || "))], &USUAL_ROW), [["2100"]]);
    let nested = |level: &str, depth| (0..depth).fold("seven".to_owned(), |inner, _| level.replace('@', &inner));
    for text in [nested("@ + 1", 3_000), nested("(@)", 3_000), nested("ABS(@)", 100), nested("Next(@)", 500)] {
        assert!(oracle::translate(&text, Type::Unknown, &Shop, &mut Functions::new()).is_err());
    }
}
