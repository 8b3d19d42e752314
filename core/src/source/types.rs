//! How each type of a source database arrives exactly. The extensions round or replace some values without a word: a
//! `numeric` becomes a float, `NaN` zero, a zero date NULL, and a far timestamp wraps round. Those are asked for as text,
//! and converted like any text.

use super::{Dialect, SourceColumn};
use crate::types::{DataType, MAX_DIGITS};

/// For a number that may have any scale, until the values have been seen.
const WIDE: &str = "DECIMAL(38,10) DECIMAL(38,20) DECIMAL(38,30) DECIMAL(38,0) VARCHAR";

pub(super) struct Reading {
    /// What is selected, in the source's dialect.
    pub sql: String,
    /// What `reverse` declares. Of several, it takes the first that holds the values.
    pub types: Vec<DataType>,
    pub holds: Holds,
    /// A condition for the rare values that `sql` doesn't bring as they are, so that they must come as text.
    pub unfit: Option<String>,
    /// Where `sql` gives a value in a form for the journey: DuckDB's SQL that gives it back, in the first of the types.
    pub unpack: Option<fn(&str, &DataType) -> String>,
}

/// What the source compares when it is asked about a column.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Holds {
    /// Values of the first of the types.
    Values,
    ValuesOrZeroDates,
    /// MySQL's instants and zero dates. It would compare them by the clocks of the session's zone.
    Instants,
    AnyNumber,
    /// Text in the column's own collation.
    Text,
    /// Each value has a type of its own.
    Anything,
    /// Nothing that is known to compare as it does in DuckDB.
    Unknown,
}

pub(super) fn reading(sql: impl Into<String>, types: &str, holds: Holds) -> Reading {
    Reading {
        sql: sql.into(),
        types: types.split(' ').map(DataType::reported).collect(),
        holds,
        unfit: None,
        unpack: None,
    }
}

/// `timestamp(3) with time zone[]` is `timestamp with time zone`, with the size 3 and one dimension.
pub(super) struct Spelling {
    pub words: String,
    pub sizes: Vec<u32>,
    dimensions: usize,
}

impl Spelling {
    pub fn new(name: &str) -> Self {
        let element = name.trim_end_matches("[]").to_lowercase();
        let (before, rest) = element.split_once('(').unwrap_or((&element, ")"));
        let (inside, after) = rest.split_once(')').unwrap_or_default();
        let after = after.split('(').next().unwrap_or_default();
        Self {
            words: format!("{before} {after}").split_whitespace().collect::<Vec<_>>().join(" "),
            sizes: inside.split(',').map(|size| size.trim().parse().ok()).collect::<Option<_>>().unwrap_or_default(),
            dimensions: (name.len() - name.trim_end_matches("[]").len()) / 2,
        }
    }

    pub fn text(&self) -> String {
        self.sizes.first().map_or("VARCHAR".to_owned(), |length| format!("VARCHAR({length})"))
    }

    /// `None` if DuckDB has no such decimal.
    pub fn decimal(&self) -> Option<String> {
        let (digits, scale) = (*self.sizes.first()?, self.sizes.get(1).copied().unwrap_or_default());
        (digits <= MAX_DIGITS.into() && scale <= digits).then(|| format!("DECIMAL({digits},{scale})"))
    }

    fn number(&self, text: String) -> Reading {
        reading(text, self.decimal().as_deref().unwrap_or(WIDE), Holds::AnyNumber)
    }
}

/// Words that PostgreSQL and the standard share, for types that arrive as they are.
fn plain(words: &str) -> Option<&'static str> {
    Some(match words {
        "smallint" => "SMALLINT",
        "integer" | "int" => "INTEGER",
        "bigint" => "BIGINT",
        "real" => "FLOAT",
        "double precision" => "DOUBLE",
        "boolean" => "BOOLEAN",
        "date" => "DATE",
        "time without time zone" => "TIME",
        "timestamp without time zone" => "TIMESTAMP",
        "timestamp with time zone" => "TIMESTAMPTZ",
        "uuid" => "UUID",
        "bytea" => "BLOB",
        _ => return None,
    })
}

impl Dialect {
    pub(super) fn reading(self, column: &SourceColumn, declared: Option<&DataType>) -> Reading {
        let (name, spelling) = (self.name(&column.name), Spelling::new(&column.type_name));
        let declared = declared.map(ToString::to_string).unwrap_or_default();
        match self {
            Self::Postgres if spelling.dimensions > 0 => postgres_array(&name, &spelling, &declared),
            Self::Postgres => postgres(&name, &spelling),
            Self::Mysql => mysql(&name, &spelling),
            Self::Trino => super::trino::column(&name, &column.type_name, &declared),
            Self::Sqlite => sqlite(&name, &spelling, &declared),
            Self::Duckdb => {
                let own = DataType::reported(&column.type_name);
                let holds = if own.is_text() { Holds::Unknown } else { Holds::Values };
                let holds = if column.type_name == "VARCHAR" { Holds::Text } else { holds };
                Reading { sql: name, types: vec![own], holds, unfit: None, unpack: None }
            }
            Self::Standard | Self::SqlServer | Self::Oracle => odbc(self, &name, &spelling),
        }
    }
}

/// DuckDB's timestamps end in this year, and PostgreSQL's 30 years later.
const POSTGRES_FAR: &str = "'294247-01-01'";

fn postgres(name: &str, spelling: &Spelling) -> Reading {
    let text = format!("{name}::text");
    let but = |unfit: String, usual: Reading| Reading { unfit: Some(unfit), ..usual };
    match (spelling.words.as_str(), spelling.decimal()) {
        ("numeric", Some(decimal)) => but(
            format!("{name} = 'NaN'"),
            reading(format!("nullif({name}, 'NaN')::{decimal}"), &decimal, Holds::Values),
        ),
        ("numeric", None) => spelling.number(text),
        ("money", _) => reading(format!("{name}::numeric::text"), "DECIMAL(19,2) DECIMAL(38,10)", Holds::Unknown),
        ("text" | "character varying", _) => reading(name, &spelling.text(), Holds::Text),
        ("character", _) => reading(text, &spelling.text(), Holds::Text),
        ("json" | "jsonb", _) => reading(text, "JSON", Holds::Unknown),
        ("time with time zone", _) => reading(text, "TIMETZ", Holds::Unknown),
        ("oid", _) => reading(text, "BIGINT", Holds::Unknown),
        // A cast would add `/32` to a host's address.
        ("inet", _) => reading(format!("abbrev({name})"), "VARCHAR", Holds::Unknown),
        (words, _) if words.starts_with("interval") => {
            but(format!("NOT isfinite({name})"), reading(name, "INTERVAL", Holds::Unknown))
        }
        (words, _) => match plain(words) {
            Some(own) if words.starts_with("timestamp") => {
                but(format!("({name} >= {POSTGRES_FAR} AND {name} < 'infinity')"), reading(name, own, Holds::Values))
            }
            Some(own) => reading(name, own, Holds::Values),
            None => reading(text, "VARCHAR", Holds::Text),
        },
    }
}

/// Any array may have more dimensions than its column declares. As JSON, all of them arrive.
fn postgres_array(name: &str, spelling: &Spelling, declared: &str) -> Reading {
    let list = |sql: String, element: &str| reading(sql, &format!("{element}[]"), Holds::Unknown);
    let (json, texts) = (format!("to_json({name})::text"), format!("{name}::text[]"));
    let own = match (spelling.words.as_str(), plain(&spelling.words)) {
        _ if spelling.dimensions > 1 => return reading(json, "JSON", Holds::Unknown),
        ("numeric", _) => list(texts, spelling.decimal().as_deref().unwrap_or("VARCHAR")),
        ("inet", _) => list(format!("{name}::text::text[]"), "VARCHAR"),
        ("bytea", _) => {
            let blobs = |texts: &str, _: &DataType| format!("list_transform({texts}, lambda x: unhex(x[3:]))");
            Reading { unpack: Some(blobs), ..list(texts, "BLOB") }
        }
        (words, Some(element)) if words.starts_with("timestamp") => {
            let is_far = format!("EXISTS (SELECT FROM unnest({name}) x WHERE x >= {POSTGRES_FAR} AND isfinite(x))");
            Reading { unfit: Some(is_far), ..list(name.to_owned(), element) }
        }
        (_, Some(element)) => list(name.to_owned(), element),
        (_, None) => list(texts, "VARCHAR"),
    };
    if declared == "JSON" { Reading { sql: json, unfit: None, unpack: None, ..own } } else { own }
}

fn mysql(name: &str, spelling: &Spelling) -> Reading {
    let (text, number) = (format!("CONVERT({name} USING utf8mb4)"), format!("{name} + 0"));
    let sign = if spelling.words.contains("unsigned") { "U" } else { "" };
    let integer = |own: &str| reading(name, &format!("{sign}{own}"), Holds::Values);
    match spelling.words.split(' ').next().unwrap_or_default() {
        // The extension would take every value but 0 for true.
        "tinyint" if spelling.sizes == [1] => reading(number, &format!("BOOLEAN {sign}TINYINT"), Holds::AnyNumber),
        "tinyint" => integer("TINYINT"),
        "smallint" => integer("SMALLINT"),
        "mediumint" | "int" => integer("INTEGER"),
        "bigint" => integer("BIGINT"),
        "bit" if spelling.sizes == [1] => reading(number, "BOOLEAN", Holds::Unknown),
        "bit" => reading(format!("CAST({name} AS UNSIGNED)"), "UBIGINT", Holds::Unknown),
        "year" => reading(number, "SMALLINT", Holds::Unknown),
        "decimal" if spelling.decimal().is_some() => Reading { holds: Holds::Values, ..spelling.number(text) },
        "decimal" => spelling.number(text),
        "float" => reading(name, "FLOAT", Holds::Unknown),
        "double" => reading(name, "DOUBLE", Holds::Unknown),
        "date" => reading(text, "DATE", Holds::ValuesOrZeroDates),
        "datetime" => reading(text, "TIMESTAMP", Holds::ValuesOrZeroDates),
        "timestamp" => {
            // The session keeps the server's zone, on which views depend. Only this gives the instant itself.
            let seconds = format!("UNIX_TIMESTAMP({name})");
            let utc = format!("CONCAT(TIMESTAMP '1970-01-01 00:00:00' + INTERVAL {seconds} SECOND, '+00')");
            reading(format!("CONVERT(IF({seconds} > 0, {utc}, {name}) USING utf8mb4)"), "TIMESTAMPTZ", Holds::Instants)
        }
        "vector" => {
            // Its text has only six digits of each number. Its bytes are floats, the lowest byte first.
            let floats = |hex: &str, _: &DataType| {
                let float = "CAST(CAST(unhex(x[7:8] || x[5:6] || x[3:4] || x[1:2]) AS BIT) AS FLOAT)";
                format!("list_transform(regexp_extract_all({hex}, '.{{8}}'), lambda x: {float})")
            };
            let hex = format!("CONVERT(HEX({name}) USING utf8mb4)");
            Reading { unpack: Some(floats), ..reading(hex, "FLOAT[]", Holds::Unknown) }
        }
        "time" => reading(text, "TIME INTERVAL", Holds::Unknown),
        "json" => reading(text, "JSON", Holds::Unknown),
        "char" | "varchar" => reading(text, &spelling.text(), Holds::Text),
        "tinytext" | "text" | "mediumtext" | "longtext" | "enum" => reading(text, "VARCHAR", Holds::Text),
        "binary" | "varbinary" | "tinyblob" | "blob" | "mediumblob" | "longblob" => {
            reading(name, "BLOB", Holds::Unknown)
        }
        "uuid" => reading(text, "UUID", Holds::Unknown),
        word if ["geom", "point", "linestring", "polygon"].iter().any(|shape| word.contains(shape)) => {
            reading(format!("CONVERT(ST_AsText({name}) USING utf8mb4)"), "VARCHAR", Holds::Unknown)
        }
        _ => reading(text, "VARCHAR", Holds::Unknown),
    }
}

/// A column's type is only a wish, so `reverse` falls back on text, which holds anything.
fn sqlite(name: &str, spelling: &Spelling, declared: &str) -> Reading {
    let has = |parts: &[&str]| parts.iter().any(|part| spelling.words.contains(part));
    let wish = match () {
        () if has(&["blob"]) => return reading(sqlite_value(name, declared), "BLOB", Holds::Unknown),
        () if has(&["int"]) => "BIGINT".to_owned(),
        () if has(&["char", "clob", "text"]) => spelling.text(),
        () if has(&["real", "floa", "doub"]) => "DOUBLE".to_owned(),
        () if has(&["bool"]) => "BOOLEAN BIGINT".to_owned(),
        () if has(&["datetime", "timestamp"]) => "TIMESTAMP".to_owned(),
        () if has(&["date"]) => "DATE TIMESTAMP".to_owned(),
        () if has(&["time"]) => "TIME".to_owned(),
        () if has(&["num", "dec", "money"]) => {
            format!("{}DECIMAL(38,10) DOUBLE", spelling.decimal().map(|own| own + " ").unwrap_or_default())
        }
        () if spelling.words.is_empty() && declared.is_empty() => {
            // In quotes, text such as 007 isn't taken for a number.
            return reading(
                format!("nullif(quote({name}), 'NULL')"),
                "BIGINT DECIMAL(38,10) BLOB VARCHAR",
                Holds::Anything,
            );
        }
        () => "VARCHAR".to_owned(),
    };
    let mut reading = reading(sqlite_value(name, declared), &format!("{wish} VARCHAR"), Holds::Anything);
    reading.types.dedup();
    reading
}

/// SQLite's own text for a real may lack digits, and `quote` has all that it takes. Every value travels as bytes, so a
/// blob in a column of text is the text that it spells.
fn sqlite_value(name: &str, declared: &str) -> String {
    if declared == "BLOB" {
        return name.to_owned();
    }
    // The byte 0x31 is not the number 1.
    let quoted = if declared.starts_with("VARCHAR") || declared == "JSON" { "'real'" } else { "'real', 'blob'" };
    let places = format!("rtrim(printf('%.18f', {name}), '0')");
    format!(
        "CASE WHEN typeof({name}) NOT IN ({quoted}) THEN {name} \
         WHEN abs({name}) < 1 AND {name} <> 0 AND CAST({places} AS REAL) = {name} THEN {places} ELSE quote({name}) END"
    )
}

/// Drivers misreport the scale of decimals and drop offsets, so the database writes those as text.
fn odbc(dialect: Dialect, name: &str, spelling: &Spelling) -> Reading {
    let text = format!("CAST({name} AS VARCHAR(4000))");
    let moment = |format: &str| format!("TO_CHAR({name}, 'YYYY-MM-DD HH24:MI:SS{format}')");
    match (dialect, spelling.words.as_str()) {
        (Dialect::Oracle, "number" | "float") => {
            let text = format!("TO_CHAR({name}, 'TM9', 'NLS_NUMERIC_CHARACTERS=''.,''')");
            if spelling.words == "float" { reading(text, "DOUBLE", Holds::Unknown) } else { spelling.number(text) }
        }
        (Dialect::Oracle, "date") => reading(moment(""), "TIMESTAMP", Holds::Values),
        (Dialect::Oracle, "timestamp") => reading(moment(".FF"), "TIMESTAMP TIMESTAMP_NS", Holds::Values),
        (Dialect::Oracle, words) if words.ends_with("zone") => {
            reading(moment(".FFTZH:TZM"), "TIMESTAMPTZ", Holds::Unknown)
        }
        (Dialect::SqlServer, "money" | "smallmoney") => {
            reading(format!("CONVERT(VARCHAR(30), {name}, 2)"), "DECIMAL(19,4)", Holds::Values)
        }
        (Dialect::SqlServer, "datetime" | "smalldatetime") => {
            reading(format!("CONVERT(VARCHAR(30), {name}, 121)"), "TIMESTAMP", Holds::Values)
        }
        (Dialect::SqlServer, "timestamp") => reading(name, "BLOB", Holds::Unknown),
        (Dialect::SqlServer, "bit") => reading(name, "BOOLEAN", Holds::Unknown),
        (_, "numeric" | "decimal") => spelling.number(text),
        (_, "money") => reading(format!("CAST(CAST({name} AS NUMERIC) AS VARCHAR(4000))"), WIDE, Holds::Unknown),
        (_, "tinyint") => reading(name, "SMALLINT", Holds::Values),
        (_, "float" | "double" | "binary_float" | "binary_double") => reading(name, "DOUBLE", Holds::Unknown),
        (_, "boolean") => reading(text, "BOOLEAN", Holds::Unknown),
        (_, "date") => reading(text, "DATE", Holds::Values),
        (_, "datetime2") => reading(text, "TIMESTAMP TIMESTAMP_NS", Holds::Values),
        (_, "timestamp" | "timestamp without time zone") => reading(text, "TIMESTAMP", Holds::Values),
        (_, "timestamp with time zone" | "datetimeoffset") => reading(text, "TIMESTAMPTZ VARCHAR", Holds::Unknown),
        (_, "time" | "time without time zone") => reading(text, "TIME VARCHAR", Holds::Unknown),
        (_, "time with time zone") => reading(text, "TIMETZ", Holds::Unknown),
        (_, "uniqueidentifier") => reading(text, "UUID", Holds::Unknown),
        (_, "json" | "jsonb") => reading(name, "JSON", Holds::Unknown),
        (_, "binary" | "varbinary" | "image" | "blob" | "raw") => reading(name, "BLOB", Holds::Unknown),
        (_, words) if words.contains("char") => reading(name, &spelling.text(), Holds::Unknown),
        (_, words) => {
            plain(words).map_or(reading(name, "VARCHAR", Holds::Unknown), |own| reading(name, own, Holds::Values))
        }
    }
}
