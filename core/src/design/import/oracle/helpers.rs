//! What Oracle has and DuckDB lacks, as functions for the project.
//!
//! A call stands for the function's expression, so each names a parameter only once, unless that is always a literal.
//! One that is needed more often is bound by `list_transform([a], lambda v: …)[1]`.

use crate::project::Function;

pub struct Helper {
    pub name: &'static str,
    of: &'static [&'static str],
    is: &'static str,
    description: &'static str,
}

impl Helper {
    pub fn function(&self) -> Function {
        let of = self.of.iter().map(|name| (*name).to_owned()).collect();
        Function { of, is: self.is.to_owned(), description: self.description.to_owned() }
    }
}

pub const NUMBER_TEXT: Helper = Helper {
    name: "oracle_to_char",
    of: &["n"],
    is: "regexp_replace(regexp_replace(list_transform([CAST(n AS VARCHAR)], \
        lambda v: if(contains(v, 'e'), CAST(CAST(v AS DECIMAL(38,18)) AS VARCHAR), v))[1], \
        '^-?0?\\.0+$', '0'), '^(-?)0(\\.\\d*[1-9])0*$|\\.0+$|(\\.\\d*[1-9])0+$', '\\1\\2\\3')",
    description: "A number as Oracle writes it, with no zero before the point or at the end of its places.",
};

pub const UPPER: Helper = Helper {
    name: "oracle_upper",
    of: &["s"],
    is: "replace(upper(s), 'ẞ', 'ß')",
    description: "Oracle's UPPER, which leaves ß as it is.",
};

pub const INITCAP: Helper = Helper {
    name: "oracle_initcap",
    of: &["s"],
    is: "list_aggregate(list_transform(regexp_extract_all(s, '[\\pL\\pM\\pN]+|[^\\pL\\pM\\pN]+'), \
        lambda word: upper(word[1]) || lower(word[2:])), 'string_agg', '')",
    description: "Oracle's INITCAP. A word is a run of letters and digits.",
};

pub const SUBSTR: Helper = Helper {
    name: "oracle_substr",
    of: &["s", "first_at", "size"],
    is: "nullif(list_transform([{'s': s, 'first_at': first_at, 'size': size}], lambda p: \
        CASE WHEN p.size > 0 AND p.first_at >= -length(p.s) \
        THEN substr(p.s, if(p.first_at = 0, 1, p.first_at), p.size) END)[1], '')",
    description: "Oracle's SUBSTR. Position 0 is 1, and a position outside the text or a size under 1 gives NULL.",
};

pub const SUBSTR_FROM: Helper = Helper {
    name: "oracle_substr_from",
    of: &["s", "first_at"],
    is: "nullif(list_transform([{'s': s, 'first_at': first_at}], lambda p: \
        CASE WHEN p.first_at >= -length(p.s) THEN substr(p.s, if(p.first_at = 0, 1, p.first_at)) END)[1], '')",
    description: "Oracle's SUBSTR without a size. Position 0 is 1, and a position outside the text gives NULL.",
};

pub const INSTR: Helper = Helper {
    name: "oracle_instr",
    of: &["s", "part", "first_at", "nth"],
    is: "list_transform([{'s': s, 'part': part, 'first_at': first_at, 'nth': nth}], lambda p: \
        CASE WHEN p.s || p.part IS NOT NULL AND p.first_at + p.nth IS NOT NULL THEN coalesce(list_filter(\
        CASE WHEN p.first_at > 0 THEN range(p.first_at, length(p.s) + 1) \
        WHEN p.first_at < 0 THEN range(length(p.s) + p.first_at + 1, 0, -1) END, \
        lambda i: substr(p.s, i, length(p.part)) = p.part)[p.nth], 0) END)[1]",
    description: "Oracle's INSTR. From a negative position it searches backwards.",
};

pub const MOD: Helper = Helper {
    name: "oracle_mod",
    of: &["a", "b"],
    is: "list_transform([{'a': a, 'b': b}], lambda p: if(p.b = 0, p.a, p.a % p.b))[1]",
    description: "Oracle's MOD, which gives the dividend for a divisor of 0.",
};

pub const GREATEST: Helper = Helper {
    name: "oracle_greatest",
    of: &["items"],
    is: "list_sort(items, 'DESC', 'NULLS FIRST')[1]",
    description: "Oracle's GREATEST of a list, which is NULL if any item is.",
};

pub const LEAST: Helper = Helper {
    name: "oracle_least",
    of: &["items"],
    is: "list_sort(items, 'ASC', 'NULLS FIRST')[1]",
    description: "Oracle's LEAST of a list, which is NULL if any item is.",
};

pub const DAYS: Helper = Helper {
    name: "oracle_days",
    of: &["n"],
    is: "to_seconds(CAST(n * 86400 AS BIGINT))",
    description: "A number of days as Oracle adds it to a date, rounded to seconds.",
};

pub const ADD_MONTHS: Helper = Helper {
    name: "oracle_add_months",
    of: &["d", "n"],
    is: "list_transform([{'d': CAST(d AS TIMESTAMP), 'months': to_months(n)}], lambda p: \
        if(day(p.d) = day(last_day(p.d)), p.d + INTERVAL 1 DAY + p.months - INTERVAL 1 DAY, p.d + p.months))[1]",
    description: "Oracle's ADD_MONTHS, which goes from the last day of a month to a last day.",
};

pub const MONTHS_BETWEEN: Helper = Helper {
    name: "oracle_months_between",
    of: &["a", "b"],
    is: "list_transform([{'a': CAST(a AS TIMESTAMP), 'b': CAST(b AS TIMESTAMP)}], lambda p: \
        (12 * (year(p.a) - year(p.b)) + month(p.a) - month(p.b)) * 31 * 86400 + \
        if(day(p.a) = day(p.b) OR (day(p.a) = day(last_day(p.a)) AND day(p.b) = day(last_day(p.b))), 0, \
        date_diff('second', date_trunc('month', p.a), p.a) - date_diff('second', date_trunc('month', p.b), p.b)))[1] \
        / (31 * 86400)",
    description: "Oracle's MONTHS_BETWEEN, whose fraction is of a month of 31 days.",
};

pub const LAST_DAY: Helper = Helper {
    name: "oracle_last_day",
    of: &["d"],
    is: "list_transform([d], lambda v: v + to_days(CAST(day(last_day(v)) - day(v) AS INTEGER)))[1]",
    description: "Oracle's LAST_DAY, which keeps the time.",
};

pub const NEXT_DAY: Helper = Helper {
    name: "oracle_next_day",
    of: &["d", "weekday"],
    is: "list_transform([d], lambda v: v + to_days(CAST((weekday - isodow(v) + 6) % 7 + 1 AS INTEGER)))[1]",
    description: "Oracle's NEXT_DAY. Monday is 1.",
};

pub const TO_DATE: Helper = Helper {
    name: "oracle_to_date",
    of: &["s", "short_formats", "long_formats", "first_year"],
    is: "list_transform([s], lambda v: coalesce(list_transform([try_strptime(v, short_formats)], \
        lambda d: d + to_years(CAST(first_year + (year(d) - first_year + 100) % 100 - year(d) AS INTEGER)))[1], \
        strptime(v, long_formats)))[1]",
    description: "Oracle's TO_DATE for a year of two digits, which is among the 100 from the first year, or of four.",
};
