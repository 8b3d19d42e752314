//! How DuckDB spells a name, which a struct type does for its fields too.

use std::fmt::{self, Display, Formatter};

/// Words that DuckDB doesn't take as a bare name everywhere. A test holds the list against its catalogue.
pub const KEYWORDS: &str = "all analyse analyze and anti any array as asc asof asymmetric at authorization between \
    bigint binary bit boolean both by case cast char character check coalesce collate collation column columns \
    concurrently constraint create cross dec decimal default deferrable desc describe distinct do else end except \
    exists extract false fetch float for foreign freeze from full generated glob group grouping grouping_id having \
    ilike in initially inner inout int integer intersect interval into is isnull join lambda lateral leading left like \
    limit map national natural nchar none not notnull null nullif numeric offset on only or order out outer overlaps \
    overlay pivot pivot_longer pivot_wider placing position positional precision primary qualify real references \
    returning right row select semi setof show similar smallint some struct substring summarize symmetric table \
    tablesample then time timestamp to trailing treat trim true try_cast union unique unpack unpivot using values \
    varchar variadic verbose when where window with xmlattributes xmlconcat xmlelement xmlexists xmlforest \
    xmlnamespaces xmlparse xmlpi xmlroot xmlserialize xmltable";

/// The name of a column, table or CTE.
#[derive(Clone, Copy)]
pub(crate) struct Name<'a>(pub &'a str);

impl Display for Name<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let is_plain = self.0.starts_with(|c: char| c.is_ascii_lowercase() || c == '_')
            && self.0.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_')
            && !KEYWORDS.split(' ').any(|word| word == self.0);
        if is_plain {
            f.write_str(self.0)
        } else {
            write!(f, "\"{}\"", self.0.replace('"', "\"\"").replace('\0', "\u{fffd}"))
        }
    }
}
