//! A value into a declared type. A cast is not validation, so each conversion gives NULL where a cast would
//! round, cut or guess, and a NULL from a value that wasn't one is the row's problem.

use sqlparser::ast::BinaryOperator as Op;

use crate::compile::expression::term::{Node, Term};
use crate::project::Csv;
use crate::types::{DataType, Kind, MAX_DIGITS};

const ISO_DATE: &str = r"\d{4}(-\d\d?-|/\d\d?/)\d\d?";
const ZONE: &str = r" ?(Z|UTC|[+-](0\d|1[0-5])(:?[0-5]\d)?)";
const TIMES: &[&str] = &["", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p"];

/// How the text of one column spells numbers and dates, beyond `1234.5` and `2024-03-25`.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(default)]
pub struct Notation {
    /// With a decimal mark named, the other mark, a space or an apostrophe may separate thousands.
    pub decimal: Option<char>,
    /// As for `strptime`. A time may follow.
    pub dates: Vec<String>,
    /// Whether a negative number may be written `5-` or `(5)`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_outer_signs: bool,
    /// For a column that stays text: nothing settles whether its `1.200` is more than a thousand.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_in_doubt: bool,
}

impl Notation {
    pub const GROUP_MARKS: &str = " '\u{2019}\u{a0}\u{202f}";

    /// Whether a format has the day between the year and the month.
    pub fn contradicts_iso(format: &str) -> bool {
        format.starts_with("%Y") && format.find("%d") < format.find("%m")
    }

    /// What can be told without a look at the file.
    pub(crate) fn declared(csv: &Csv) -> Self {
        let dates = Vec::from_iter(csv.date_format.clone());
        Self { decimal: csv.decimal, dates, has_outer_signs: true, is_in_doubt: false }
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Manner<'a> {
    /// Text from a file, trimmed already where it isn't to stay text.
    File(&'a Notation),
    /// The same, where the reader has converted the plain values itself, into a column beside the text.
    Odd(&'a Notation),
    /// A value that the reader has converted, with its text in a column beside it where a cast wouldn't give that.
    Spelt,
    /// A stored value, which must survive as it is.
    Exact,
    /// A computed value, which is rounded half away from zero.
    Rounded,
}

/// The converted value, and whether it can be NULL where `value` isn't.
pub(crate) fn convert(value: &Term, from: &DataType, to: &DataType, manner: Manner) -> (Term, bool) {
    let plain = Notation::default();
    let trimmed = || from_text(&Term::call("trim", [value]), to, &plain);
    let converted = match (from.kind(), to.kind(), manner) {
        (own, Kind::Text { length }, _) => {
            // A cast would spell each byte outside ASCII as an escape.
            let is_decoded = own == Kind::Blob && matches!(manner, Manner::Exact);
            let text = match own {
                Kind::Text { .. } => value.clone(),
                _ if is_decoded => Term::call("try", [&Term::call("decode", [value])]),
                _ => as_text(value),
            };
            let Some(length) = length else { return (text, is_decoded) };
            text.only_if(&Term::call("length", [&text]).op(Op::LtEq, &Term::number(length)))
        }
        _ if from == to => return (value.clone(), false),
        (Kind::Text { .. }, _, Manner::File(notation) | Manner::Odd(notation)) => from_text(value, to, notation),
        (Kind::Text { .. }, Kind::Blob, _) => from_text(value, to, &plain),
        // DuckDB's own spelling also has `infinity`, and years before 1 or after 9999.
        (Kind::Text { .. }, kind, _) if kind.is_time() => {
            Term::call("coalesce", [&trimmed(), &reversibly(value, from, to)])
        }
        (Kind::Text { .. }, ..) => trimmed(),
        (Kind::Float, Kind::Integer { .. } | Kind::Decimal { .. }, Manner::Rounded) => {
            // The shortest text of a float is the number that was meant: 1.005, not 1.00499999999999989.
            let (digits, scale) = to.exact().unwrap_or_default();
            let places = (scale + 6).max(10).min(MAX_DIGITS - (digits - scale));
            as_text(value).try_cast(&DataType::decimal(MAX_DIGITS, places)).try_cast(to)
        }
        // DuckDB's own cast goes by way of floating point.
        (Kind::Json, Kind::Decimal { .. }, Manner::Rounded) => {
            Term::call("coalesce", [&as_text(value).try_cast(to), &value.try_cast(to)])
        }
        (Kind::TimestampWithZone, Kind::Timestamp, _) => value.try_cast(to),
        (_, Kind::Boolean | Kind::Nested, _) | (.., Manner::Exact | Manner::File(_)) => reversibly(value, from, to),
        _ => value.try_cast(to),
    };
    (converted, true)
}

/// The cast, if casting back gives the value again.
pub(crate) fn reversibly(value: &Term, from: &DataType, to: &DataType) -> Term {
    let is_through_text = from.kind() == Kind::Float && to.kind() != Kind::Boolean;
    let cast = if is_through_text { as_text(value).try_cast(to) } else { value.try_cast(to) };
    cast.only_if(&cast.try_cast(from).op(Op::Eq, value))
}

/// Text in a file's notation as the text that a cast to this type takes. Any other text stays as it is.
pub(crate) fn respelt(text: &Term, to: &DataType, notation: &Notation) -> Term {
    let trimmed = Term::call("trim", [text]);
    let plain = match (to.kind(), notation.decimal) {
        (kind, _) if kind.is_time() && !notation.dates.is_empty() => {
            as_text(&from_text(&trimmed, &to.stored(), notation))
        }
        (_, Some(mark)) if to.is_number() => without_groups(&with_sign_first(&trimmed), mark),
        _ if to.is_number() && notation.is_in_doubt => trimmed.clone(),
        _ => return text.clone(),
    };
    let known = Term::call("coalesce", [&plain, text]);
    if !(to.is_number() && notation.is_in_doubt) {
        return known.typed(DataType::text());
    }
    // No cast takes this, and the reject shows it.
    let refused = Term::call("concat", [text, &Term::text(" (thousands or a fraction? set csv.decimal)")]);
    Term::case([[&matches(&trimmed, r"[+-]?[1-9]\d{0,2}\.\d{3}"), &refused]], Some(&known)).typed(DataType::text())
}

/// A variable's value, which [`validity_query`] has passed.
pub(crate) fn literal(text: Option<&str>, data_type: &DataType) -> Term {
    match (text, data_type.kind()) {
        (None, _) => Term::null().cast(&data_type.stored()),
        (Some(text), Kind::Text { .. }) => as_text(&Term::text(text)),
        (Some(text), Kind::Timestamp | Kind::TimestampWithZone) if text.len() > "2024-03-25 14:30".len() => {
            convert(&Term::text(text), &DataType::text(), data_type, Manner::Exact).0
        }
        (Some(text), _) => Term::text(text.trim()).cast(data_type),
    }
}

/// Gives `true` if the text is exactly a value of the type.
pub(crate) fn validity_query(text: &str, data_type: &DataType) -> String {
    let (value, _) = convert(&Term::text(text), &DataType::text(), data_type, Manner::Exact);
    format!("SELECT CAST(({value}) IS NOT NULL AS VARCHAR)")
}

/// Gives the value that this text has in a file of this notation, as DuckDB writes it, or NULL if it has none.
pub(crate) fn reading_query(text: &str, data_type: &DataType, notation: &Notation) -> String {
    let text = Term::text(if data_type.is_text() { text } else { text.trim() });
    format!("SELECT {}", as_text(&convert(&text, &DataType::text(), data_type, Manner::File(notation)).0))
}

fn as_text(value: &Term) -> Term {
    value.cast(&DataType::text())
}

fn matches(text: &Term, pattern: &str) -> Term {
    Term::call("regexp_full_match", [text, &Term::text(pattern)])
}

fn replaced(text: &Term, pattern: &str, with: &str) -> Term {
    Term::call("regexp_replace", [text, &Term::text(pattern), &Term::text(with)])
}

fn parsed(text: &Term, formats: &[impl AsRef<str>]) -> Term {
    let formats = formats.iter().map(|format| Term::text(format.as_ref()));
    Term::call("try_strptime", [text, &Term::new(Node::List, formats)])
}

fn from_text(text: &Term, to: &DataType, notation: &Notation) -> Term {
    let cast_if = |text: &Term, pattern: &str| text.try_cast(to).only_if(&matches(text, pattern));
    let signed = if notation.has_outer_signs { with_sign_first(text) } else { text.clone() };
    let number = notation.decimal.map_or_else(|| signed.clone(), |mark| without_groups(&signed, mark));
    let time = match to.unusual_second_places().unwrap_or(6) {
        0 => r"\d\d?:\d\d(:\d\d(\.0*)?)?".to_owned(),
        places => format!(r"\d\d?:\d\d(:\d\d(\.\d{{1,{places}}}0*)?)?"),
    };
    match to.kind() {
        Kind::Integer { .. } | Kind::Decimal { scale: 0, .. } => cast_if(&number, r"[+-]?\d+(\.0*)?"),
        Kind::Decimal { scale, .. } => cast_if(&number, &format!(r"[+-]?(\d+\.?|\d*\.\d{{1,{scale}}}0*)")),
        Kind::Float => {
            let digits = cast_if(&number, r"(?i)[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?");
            let word = cast_if(&number, r"(?i)[+-]?(inf|infinity|nan)");
            // A number that is too large would become infinity.
            Term::case([[&Term::call("isfinite", [&number.try_cast(to)]), &digits]], Some(&word))
        }
        Kind::TimeWithZone => cast_if(text, &format!("{time}({ZONE})?")),
        Kind::Time => {
            Term::call("coalesce", [&cast_if(text, &time), &parsed(text, &["%I:%M %p", "%I:%M:%S %p"]).cast(to)])
        }
        Kind::Date => {
            let iso = cast_if(text, &format!(r"{ISO_DATE}([ T]0?0:00(:00(\.0*)?)?Z?)?"));
            or_formatted(iso, text, to, &notation.dates)
        }
        Kind::Timestamp | Kind::TimestampWithZone => {
            // DuckDB takes an offset only directly after seconds.
            let zoned = replaced(&replaced(text, " ([+-])", r"\1"), r"([ T]\d+:\d+)([Z+-])", r"\1:00\2");
            let mut zoned = zoned.try_cast(&DataType::reported("TIMESTAMPTZ")).cast(to);
            if to.unusual_second_places() == Some(9) {
                zoned = with_nanoseconds(&zoned, text);
            }
            let without_zone = matches(text, &format!("{ISO_DATE}([ T]{time})?"));
            let with_zone = matches(text, &format!("{ISO_DATE}[ T]{time}{ZONE}"));
            let iso = Term::case([[&without_zone, &text.try_cast(to)], [&with_zone, &zoned]], None);
            or_formatted(iso, text, to, &notation.dates)
        }
        // DuckDB rounds the numbers inside a list or struct, so their text must come back as it was.
        Kind::Nested => {
            let [noise, kept, everywhere] = [r#"[\s'"]|(\.\d*[1-9])0+\b|\.0+\b"#, r"\1", "g"].map(Term::text);
            let bare = |text: &Term| Term::call("regexp_replace", [text, &noise, &kept, &everywhere]);
            let cast = text.try_cast(to);
            cast.only_if(&bare(&as_text(&cast)).op(Op::Eq, &bare(text)))
        }
        _ => text.try_cast(to),
    }
}

/// A date or timestamp that is written as in ISO 8601, or in one of these formats.
fn or_formatted(iso: Term, text: &Term, to: &DataType, formats: &[String]) -> Term {
    if formats.is_empty() {
        return iso;
    }
    let times = |format: &str| if format.contains(['H', 'I']) { &TIMES[..1] } else { TIMES };
    let timed = formats.iter().flat_map(|format| times(format).iter().map(move |time| format!("{format}{time}")));
    let mut timed: Vec<String> = timed.collect();
    // Each format that fails takes ten times as long as the one that fits, so the likeliest comes first.
    timed.sort_by_key(|format| to.kind() != Kind::Date && !format.ends_with("%H:%M:%S"));
    if to.kind() == Kind::TimestampWithZone {
        let open = timed.iter().filter(|format| format.contains("%M") && !format.contains("%z"));
        timed.extend(open.flat_map(|format| [format!("{format}%z"), format!("{format} %z")]).collect::<Vec<_>>());
    }
    let moment = parsed(text, &timed);
    // `%Y` also takes two digits, as a year of the first century.
    let mut valid = Term::call("year", [&moment]).op(Op::GtEq, &Term::number(1000));
    if to.kind() == Kind::Date {
        valid = valid.op(Op::And, &moment.cast(to).op(Op::Eq, &moment));
    }
    let formatted = moment.cast(to).only_if(&valid);
    if formats.iter().any(|it| Notation::contradicts_iso(it)) {
        formatted
    } else {
        Term::call("coalesce", [&iso, &formatted])
    }
}

/// A time with a zone holds only microseconds, so the places after those come from its text.
fn with_nanoseconds(cut: &Term, text: &Term) -> Term {
    let places = Term::call("regexp_extract", [text, &Term::text(r"\.\d{6}(\d{1,3})"), &Term::number(1)]);
    let places = Term::call("rpad", [&places, &Term::number(3), &Term::text("0")]).cast(&DataType::reported("BIGINT"));
    Term::call("make_timestamp_ns", [&Term::call("epoch_ns", [cut]).op(Op::Plus, &places)])
}

fn with_sign_first(text: &Term) -> Term {
    replaced(text, r"^(?:\( ?([\d.,].*?) ?\)|([\d.,].*?) ?-)$", r"-\1\2")
}

fn without_groups(text: &Term, mark: char) -> Term {
    let groups = format!("{}{}", if mark == ',' { '.' } else { ',' }, Notation::GROUP_MARKS);
    let pattern =
        format!(r"[+-]?(\d*|[1-9]\d{{0,2}}([{groups}]\d{{2,3}})*[{groups}]\d{{3}})(\{mark}\d*)?([eE][+-]?\d+)?");
    let plain = Term::call("translate", [text, &Term::text(&format!("{mark}{groups}")), &Term::text(".")]);
    plain.only_if(&matches(text, &pattern))
}
