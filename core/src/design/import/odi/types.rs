//! The type here for one that ODI names.

use crate::types::DataType;

const MAX_DIGITS: i64 = 38;
/// For a number whose scale isn't declared.
const OPEN_SCALE: u8 = 10;

/// A column's type as ODI has it.
#[derive(Clone, Debug, Default)]
pub struct Declared {
    /// In upper case. It is empty if the export doesn't tell.
    pub name: String,
    pub length: Option<i64>,
    pub scale: Option<i64>,
}

impl Declared {
    /// With the assumption that it takes, if any.
    pub fn here(&self, technology: &str) -> (DataType, Option<&'static str>) {
        let named = |name: &str| (name.parse().unwrap_or_else(|_| DataType::text()), None);
        let is_oracle = matches!(technology, "ORACLE" | "");
        let sized = || match self.length.filter(|length| (1..1 << 24).contains(length) && technology != "FILE") {
            Some(length) => named(&format!("VARCHAR({length})")),
            None => named("VARCHAR"),
        };
        let words = self.name.replace('_', " ");
        match words.trim_end_matches(" IDENTITY") {
            "VARCHAR2" | "NVARCHAR2" | "VARCHAR" | "NVARCHAR" | "CHARACTER VARYING" => sized(),
            "CHAR" | "NCHAR" | "CHARACTER" | "BPCHAR" if self.length == Some(1) => sized(),
            "CHAR" | "NCHAR" | "CHARACTER" | "BPCHAR" => (sized().0, Some("A CHAR is not padded with spaces here.")),
            "STRING" | "FIXED STRING" | "TEXT" | "NTEXT" | "CLOB" | "NCLOB" | "LONG" | "LONGVARCHAR" | "ROWID"
            | "UROWID" | "LONGTEXT" | "MEDIUMTEXT" | "XMLTYPE" | "XML" | "UNIQUEIDENTIFIER" => named("VARCHAR"),
            "NUMBER" | "NUMERIC" | "DECIMAL" | "DEC" => self.number(technology),
            "INTEGER" | "INT" | "SMALLINT" if is_oracle => named("BIGINT"),
            "TINYINT" | "BYTEINT" => named("SMALLINT"),
            "SERIAL" | "MEDIUMINT" => named("INTEGER"),
            "BIGSERIAL" => named("BIGINT"),
            "MONEY" | "SMALLMONEY" => named("DECIMAL(19,4)"),
            "FLOAT" | "REAL" | "BINARY DOUBLE" | "BINARY FLOAT" => named("DOUBLE"),
            "DATE" if is_oracle => named("TIMESTAMP"),
            "DATETIME2" | "SMALLDATETIME" => named("TIMESTAMP"),
            "BIT" => named("BOOLEAN"),
            "RAW" | "LONG RAW" | "IMAGE" | "LONGVARBINARY" => named("BLOB"),
            name if name.starts_with("TIMESTAMP") && (name.contains("WITH ") || name.ends_with("TZ")) => {
                named("TIMESTAMPTZ")
            }
            name if name.starts_with("TIMESTAMP") => named("TIMESTAMP"),
            name if name.starts_with("INTERVAL") => named("INTERVAL"),
            name => match name.parse() {
                Ok(data_type) => (data_type, None),
                Err(_) => (DataType::text(), Some("A type that has no counterpart is VARCHAR.")),
            },
        }
    }

    fn number(&self, technology: &str) -> (DataType, Option<&'static str>) {
        // Oracle's drivers give a length of 22 or 38 and no scale, or a scale of -127, for a NUMBER that has neither.
        let is_whole = technology != "FILE" && self.length.is_some_and(|it| it != 22 && it < MAX_DIGITS);
        let scale = self.scale.or(is_whole.then_some(0)).filter(|scale| (-84..=MAX_DIGITS).contains(scale));
        let digits = self.length.filter(|digits| *digits > 0).or(scale.filter(|it| *it > 0).map(|_| MAX_DIGITS));
        let Some((digits, scale)) = digits.zip(scale) else {
            let assumption = "A number that is declared without a scale keeps 10 decimal places.";
            return (DataType::decimal(MAX_DIGITS as u8, OPEN_SCALE), Some(assumption));
        };
        let data_type = match (digits.saturating_sub(scale.min(0)).max(scale).min(MAX_DIGITS), scale.max(0)) {
            (..=9, 0) => DataType::reported("INTEGER"),
            (..=18, 0) => DataType::reported("BIGINT"),
            (digits, scale) => DataType::decimal(digits as u8, scale as u8),
        };
        (data_type, None)
    }
}
