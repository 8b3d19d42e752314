//! Money comes out as it does on paper.

use crate::support::Sandbox;

const MONEY: &str = "DECIMAL(18,2)";

fn computed(columns: &str, rows: &str, mappings: &[(&str, &str)]) -> Result<Vec<String>, String> {
    let sandbox = Sandbox::new();
    sandbox.write("data/s.csv", rows);
    sandbox.map(columns, mappings);
    sandbox.run().map(|_| sandbox.query("FROM dw.t"))
}

fn assert_each(columns: &str, rows: &str, cases: &[(&str, &str, &str)]) {
    let mappings: Vec<_> = cases.iter().map(|(data_type, expression, _)| (*data_type, *expression)).collect();
    let row = computed(columns, rows, &mappings).unwrap().remove(0);
    for ((_, expression, expected), found) in cases.iter().zip(row.split('|')) {
        assert_eq!(found, *expected, "{expression}");
    }
}

#[test]
fn a_row_s_quotients_and_products_are_exact() {
    assert_each(
        "p: 'DECIMAL(9,2)', big: 'DECIMAL(18,2)', rate: 'DECIMAL(18,8)', two: INTEGER, zero: INTEGER, f: DOUBLE, gone: INTEGER",
        "p,big,rate,two,zero,f,gone\n1.15,9999999999999999.99,1.00000001,2,0,1.005,\n",
        &[
            (MONEY, "p / two", "0.58"),
            (MONEY, "-p / two", "-0.58"),
            (MONEY, "big / two", "5000000000000000.00"),
            (MONEY, "big / 3", "3333333333333333.33"),
            (MONEY, "big / rate", "9999999900000000.99"),
            (MONEY, "p / 3 * 1.5", "0.58"),
            (MONEY, "p / 3 + p / 6", "0.58"),
            (MONEY, "p / (4 / two)", "0.58"),
            (MONEY, "p * (100 / 365) * (365 / 200)", "0.58"),
            (MONEY, "(1000000 + p) / two - 500000", "0.58"),
            (MONEY, "coalesce(p / 3, 0) * coalesce(3000 / two, 0) / 1000", "0.58"),
            (MONEY, "round(p / two, 2)", "0.58"),
            (MONEY, "cast(p / two as decimal(9,2))", "0.58"),
            (MONEY, "case when zero = 0 then p / two else p / zero end", "0.58"),
            (MONEY, "p / nullif(zero, 0)", "NULL"),
            (MONEY, "gone / zero", "NULL"),
            (MONEY, "coalesce(try(1 + p / zero), 7)", "7.00"),
            (MONEY, "f", "1.01"),
            (MONEY, "f * 3 - 2.01", "1.01"),
            ("DECIMAL(38,2)", "big + big", "19999999999999999.98"),
            ("DECIMAL(38,4)", "big * big", "99999999999999999800000000000000.0001"),
            ("DECIMAL(20,18)", "two / 3", "0.666666666666666667"),
            ("DECIMAL(9,3)", "coalesce(p / two, big * two)", "0.575"),
            ("INTEGER", "5 / two", "3"),
            ("INTEGER", "2.5::DOUBLE", "3"),
            ("INTEGER", "floor(0.3 / 0.1)", "3"),
            ("BOOLEAN", "0.3 / (two + 1) = 0.1", "true"),
            ("BOOLEAN", "p / zero > 1", "true"),
            ("VARCHAR", "5 / two", "2.5"),
            ("VARCHAR", "round(p / two, 2) || ' each'", "0.58 each"),
            ("DOUBLE", "p / zero", "inf"),
            ("DATE", "DATE '2024-01-01' + two * 7", "2024-01-15"),
        ],
    );
}

#[test]
fn a_dividend_may_have_all_its_digits_after_the_point() {
    let cases = [("DECIMAL(9,4)", "f / n", "0.1000"), ("DECIMAL(9,4)", "f / half", "0.6000")];
    assert_each("f: 'DECIMAL(38,38)', n: INTEGER, half: 'DECIMAL(2,1)'", "f,n,half\n0.3,3,0.5\n", &cases);
}

#[test]
fn sums_and_averages_are_exact() {
    assert_each(
        "p: 'DECIMAL(18,2)', big: 'DECIMAL(18,2)'",
        "p,big\n0.01,4000000000000000.01\n1.14,4000000000000000.02\n",
        &[
            (MONEY, "avg(p)", "0.58"),
            (MONEY, "avg(big)", "4000000000000000.02"),
            (MONEY, "avg(p) filter (where p > 5)", "NULL"),
            (MONEY, "median(p)", "0.58"),
            (MONEY, "sum(p) / count(*)", "0.58"),
            (MONEY, "sum(p / 3) * 1.5", "0.58"),
            (MONEY, "100 * sum(p) / sum(sum(p)) over ()", "100.00"),
            ("DECIMAL(9,3)", "greatest(sum(p) - 2, 0.005)", "0.005"),
        ],
    );
}

#[test]
fn what_no_exact_type_holds_is_not_loaded() {
    for (expression, cause) in [
        ("p / zero", "division by zero"),
        ("p / (2 / zero)", "division by zero"),
        ("p::DOUBLE / zero", "inf"),
        ("p * 100", "115.00"),
    ] {
        let error = computed("p: 'DECIMAL(9,2)', zero: INTEGER", "p,zero\n1.15,0\n", &[("DECIMAL(4,2)", expression)])
            .unwrap_err();
        assert!(error.contains(cause), "{expression}: {error}");
    }
}

/// Against whole-number arithmetic on cents, with divisors that make many ties.
#[test]
fn random_money_matches_whole_number_arithmetic() {
    let mut random = fastrand::Rng::with_seed(7);
    let rounded =
        |top: i128, bottom: i128| (2 * top.abs() + bottom.abs()) / (2 * bottom.abs()) * top.signum() * bottom.signum();
    let money =
        |cents: i128| format!("{}{}.{:02}", if cents < 0 { "-" } else { "" }, cents.abs() / 100, cents.abs() % 100);
    let (mut rows, mut expected) = ("a,b,n\n".to_owned(), Vec::new());
    for _ in 0..2_000 {
        let size = 10_i128.pow(random.u32(1..15));
        let (a, b, n) = (
            random.i128(-size..size),
            random.i128(1..40) * 25,
            random.i128(1..13) * if random.bool() { 1 } else { -1 },
        );
        rows += &format!("{},{},{n}\n", money(a), money(b));
        let results =
            [rounded(a, n), rounded(a * 100, b), rounded(a * b, n * 100), rounded(a * 3 + b * n, 3 * n), rounded(a, 8)];
        expected.push(results.map(money).join("|"));
    }
    let mappings = ["a / n", "a / b", "a / n * b", "a / n + b / 3", "a / 8"].map(|expression| (MONEY, expression));
    assert_eq!(computed("a: 'DECIMAL(18,2)', b: 'DECIMAL(9,2)', n: INTEGER", &rows, &mappings).unwrap(), expected);
}
