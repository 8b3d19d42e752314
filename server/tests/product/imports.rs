//! An imported query loads the rows that it gives by itself, whether it became a drawing or a SQL step.

use fastrand::Rng;
use starwright::service;
use starwright_core::api::{AskImport, ImportChange, Imported};
use starwright_core::design::import;
use starwright_core::format;
use starwright_core::project::DatastoreRef;

use crate::support::{Sandbox, seeds};

const QUERIES: usize = 25;
const TABLES: [&str; 3] = ["a", "b", "c"];
/// Every table and subquery has these. `x` is floating point, so nothing adds it up.
const COLUMNS: [&str; 5] = ["k", "n", "d", "t", "x"];

struct Generator {
    rng: Rng,
    ctes: Vec<String>,
}

impl Generator {
    fn pick(&mut self, options: &[&str]) -> String {
        options[self.rng.usize(..options.len())].to_owned()
    }

    /// Each `@` becomes one of the aliases.
    fn on(&mut self, aliases: &[&str], options: &[&str]) -> String {
        let template = self.pick(options);
        template.chars().map(|c| if c == '@' { self.pick(aliases) + "." } else { c.to_string() }).collect()
    }

    fn table(&mut self, depth: u32) -> String {
        match self.rng.u32(..if depth == 0 { 1 } else { 4 }) {
            1 => format!("({})", self.query(depth - 1)),
            2 => {
                let query = self.query(depth - 1);
                self.ctes.push(format!("w{} AS ({query})", self.ctes.len()));
                format!("w{}", self.ctes.len() - 1)
            }
            _ => format!("dw.{}", self.pick(&TABLES)),
        }
    }

    /// With the aliases that can be seen, and whether `k` alone names one column.
    fn sources(&mut self, depth: u32) -> (String, Vec<&'static str>, bool) {
        let (mut sql, mut aliases, mut has_one_k) = (format!("{} p", self.table(depth)), vec!["p"], true);
        for alias in ["q", "r"].into_iter().take(self.rng.usize(..3)) {
            let (kind, table) = (self.pick(&["", "LEFT", "RIGHT", "FULL", "SEMI", "ANTI"]), self.table(depth));
            let is_hidden = kind == "SEMI" || kind == "ANTI";
            if has_one_k && self.rng.bool() {
                sql += &format!(" {kind} JOIN {table} {alias} USING (k)");
            } else {
                let more = self.on(&aliases, &["", "", " AND @n > 2", " AND @n / 2 < 3", " OR @t IS NULL"]);
                sql += &format!(" {kind} JOIN {table} {alias} ON {}k = {alias}.k{more}", self.on(&aliases, &["@"]));
                has_one_k &= is_hidden;
            }
            aliases.extend((!is_hidden).then_some(alias));
        }
        (sql, aliases, has_one_k)
    }

    fn select(&mut self, depth: u32) -> String {
        let (mut from, mut aliases, mut has_one_k) = self.sources(depth);
        let filters =
            ["@n > 1", "@d / 3 * 3 = @d", "@t <> 'it''s' OR @k IS NULL", "@n BETWEEN 1 AND 6", "@n / @k > 1.5"];
        let mut filters: Vec<String> =
            (0..self.rng.u32(..2)).map(|_| format!("({})", self.on(&aliases, &filters))).collect();
        if self.rng.u32(..8) == 0 {
            from += ", dw.b s";
            filters.push(self.on(&aliases, &["s.k = @k", "s.n < 2"]));
            aliases.push("s");
            has_one_k = false;
        }
        let filter = if filters.is_empty() { String::new() } else { format!(" WHERE {}", filters.join(" AND ")) };
        let k = if has_one_k && self.rng.bool() {
            "k".to_owned()
        } else {
            self.on(&aliases, &["@k", "@n % 3", "coalesce(@k, 0)"])
        };
        let t = self.on(&aliases, &["@t", "upper(@t)", "@t || ''''''", "CASE WHEN @n > 3 THEN @t END"]);
        let (values, rest) = match self.rng.u32(..8) {
            0 if aliases.len() == 1 => return format!("SELECT * REPLACE (p.n + 1 AS n) FROM {from}{filter}"),
            0..=2 => {
                let n =
                    self.on(&aliases, &["count(*)", "count(DISTINCT @n)", "max(@n)", "rank() OVER (ORDER BY sum(@n))"]);
                let d = self.on(&aliases, &["sum(@d)", "min(@d)", "sum(@d) FILTER (WHERE @n > 2)", "sum(@d * @n)"]);
                let x = self.on(&aliases, &["avg(@d)", "round(avg(@n), 1)", "sum(@n) / count(*)", "max(@x)"]);
                let keys = self.on(&aliases, &["1, 4", "4, 1, @n", "1, 4, @d > 3"]);
                let having =
                    self.on(&aliases, &["", "", " HAVING count(*) > 1", " HAVING n > 1", " HAVING avg(@n) >= 2.5"]);
                ([k, n, d, t, x], format!(" GROUP BY {keys}{having}"))
            }
            shape => {
                let n =
                    ["@n", "@n + @k", "- -@n", "dense_rank() OVER (ORDER BY @n)", "count(*) OVER (PARTITION BY @t)"];
                let d = ["@d", "@d * @n", "@d + 0.5", "CAST(@d / 2 AS DECIMAL(9, 2))", "sum(@d) OVER (ORDER BY @k)"];
                let x = ["@x", "@n / 3", "@d / @k", "round(@d / 2, 2)", "@n / 7 * 7"];
                let rest = match shape {
                    3 => self.on(&aliases, &[" QUALIFY rank() OVER (PARTITION BY @k ORDER BY @n) = 1"]),
                    4 => self.on(&aliases, &["", " QUALIFY count(*) OVER (ORDER BY @n) > 2 AND @k > 0"]),
                    _ => String::new(),
                };
                ([k, self.on(&aliases, &n), self.on(&aliases, &d), t, self.on(&aliases, &x)], rest)
            }
        };
        let items: Vec<String> = values.iter().zip(COLUMNS).map(|(value, name)| format!("{value} AS {name}")).collect();
        format!("SELECT {}{} FROM {from}{filter}{rest}", self.pick(&["", "", "", "DISTINCT "]), items.join(", "))
    }

    fn query(&mut self, depth: u32) -> String {
        let mut sql = self.select(depth);
        while self.rng.u32(..5) == 0 {
            let operators =
                ["UNION", "UNION ALL", "UNION ALL", "UNION ALL BY NAME", "EXCEPT", "INTERSECT", "EXCEPT ALL"];
            sql += &format!(" {} {}", self.pick(&operators), self.select(0));
        }
        sql
    }

    fn whole(&mut self) -> String {
        let depth = self.rng.u32(..2);
        let (query, ctes) = (self.query(depth), std::mem::take(&mut self.ctes));
        if ctes.is_empty() { query } else { format!("WITH {} {query}", ctes.join(", ")) }
    }

    fn rows(&mut self) -> String {
        let cells: [&[&str]; 5] = [
            &["0", "1", "2", "3", ""],
            &["0", "1", "2", "5", "7", ""],
            &["1.15", "2.01", "10.00", "0.10", ""],
            &["a", "A", "it's", ""],
            &["0.5", "0.1", "2"],
        ];
        (0..8).map(|_| cells.map(|options| self.pick(options)).join(",") + "\n").collect()
    }
}

fn save(sandbox: &Sandbox, imported: Imported) {
    let saved = sandbox.store().project().unwrap();
    let mut project = saved.clone();
    import::add(&mut project, imported).unwrap();
    sandbox.store().save(&format::changes(&project, &saved).unwrap()).unwrap();
}

fn sorted(sandbox: &Sandbox, sql: &str) -> Vec<String> {
    let mut rows = sandbox.query(sql);
    rows.sort();
    rows
}

#[test]
fn imported_queries_load_their_own_rows() {
    for seed in seeds(true) {
        let (sandbox, mut generator) = (Sandbox::new(), Generator { rng: Rng::with_seed(seed), ctes: Vec::new() });
        let import = |name: &str, sql: &str| {
            let imported =
                service::import_sql(&sandbox.engine(), name, sql, name, &DatastoreRef::new("dw", name), false);
            let imported = imported.unwrap_or_else(|error| panic!("seed {seed}: {sql}\n{error}"));
            let is_drawn = imported.interfaces[name].datasets[0].sql.is_none();
            save(&sandbox, imported);
            is_drawn
        };
        for table in TABLES {
            sandbox.write(&format!("data/{table}.csv"), format!("{}\n{}", COLUMNS.join(","), generator.rows()));
            let columns = "columns: {k: INTEGER, n: INTEGER, d: 'DECIMAL(9,2)', t: VARCHAR, x: DOUBLE}";
            sandbox.write(&format!("models/src/{table}.yaml"), columns);
            import(table, &format!("FROM src.{table}"));
        }
        sandbox.run().unwrap();

        let is_valid = |sql: &String| service::whole_query(&sandbox.engine(), sql, service::QueryLimits::USUAL).is_ok();
        let queries: Vec<String> = (0..4 * QUERIES).map(|_| generator.whole()).filter(is_valid).take(QUERIES).collect();
        let names: Vec<String> = (0..QUERIES).map(|index| format!("q{index}")).collect();
        let drawn: Vec<&String> =
            names.iter().zip(&queries).filter(|(name, sql)| import(name, sql)).map(|it| it.0).collect();
        assert!(drawn.len() > QUERIES / 2, "seed {seed}: only {} were drawn", drawn.len());
        let compare = || {
            sandbox.run().unwrap_or_else(|error| panic!("seed {seed}: {error}\n{queries:#?}"));
            for (name, sql) in names.iter().zip(&queries) {
                let design = sandbox.read(&format!("interfaces/{name}.yaml"));
                assert_eq!(
                    sorted(&sandbox, &format!("FROM dw.{name}")),
                    sorted(&sandbox, sql),
                    "seed {seed}: {sql}\n{design}"
                );
            }
        };
        compare();

        // A drawing that came from a query loses nothing on its way back.
        for name in drawn {
            let ask = AskImport { interface: name.clone(), change: ImportChange::ConvertToSql };
            let imported = service::import(&sandbox.engine(), &ask).unwrap();
            assert!(imported.interfaces[name].datasets[0].sql.is_some());
            save(&sandbox, imported);
        }
        compare();
    }
}
