//! A value into a declared type. A cast is not validation, so each conversion gives NULL where a cast would
//! round, cut or guess, and a NULL from a value that wasn't one is the row's problem.

use crate::sql::{Text, joined};
use crate::types::{DataType, Kind, MAX_DIGITS};

const ISO_DATE: &str = r"\d{4}(-\d\d?-|/\d\d?/)\d\d?";
const ZONE: &str = r" ?(Z|UTC|[+-](0\d|1[0-5])(:?[0-5]\d)?)";
const TIMES: &[&str] = &["", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p"];

/// How the text of one column spells numbers and dates, beyond `1234.5` and `2024-03-25`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Notation {
    /// With a decimal mark named, the other mark, a space or an apostrophe may separate thousands.
    pub decimal: Option<char>,
    /// As for `strptime`. A time may follow.
    pub dates: Vec<String>,
}

impl Notation {
    pub const GROUP_MARKS: &str = " '\u{2019}\u{a0}\u{202f}";
}

#[derive(Clone, Copy)]
pub(crate) enum Manner<'a> {
    /// Text from a file, trimmed already where it isn't to stay text.
    File(&'a Notation),
    /// A stored value, which must survive as it is.
    Exact,
    /// A computed value, which is rounded half away from zero.
    Rounded,
}

/// The SQL, and whether it can be NULL where `value` isn't.
pub(crate) fn convert(value: &str, from: &DataType, to: &DataType, manner: Manner) -> (String, bool) {
    let (stored, plain) = (to.stored(), Notation::default());
    let sql = match (from.kind(), to.kind(), manner) {
        (_, Kind::Text { length }, _) => {
            let text = if from.is_text() { value.to_owned() } else { format!("CAST({value} AS VARCHAR)") };
            let Some(length) = length else { return (text, false) };
            format!("CASE WHEN length({text}) <= {length} THEN {text} END")
        }
        _ if *from == stored => return (value.to_owned(), false),
        (Kind::Text { .. }, _, Manner::File(notation)) => from_text(value, to, notation),
        (Kind::Text { .. }, ..) if to.to_string() == "BLOB" => from_text(value, to, &plain),
        (Kind::Text { .. }, Kind::Date | Kind::Timestamp | Kind::TimestampWithZone, _) => {
            // DuckDB's own spelling also has `infinity`, and years before 1 or after 9999.
            format!(
                "coalesce({},\n  {})",
                from_text(&format!("trim({value})"), to, &plain),
                reversibly(value, from, to)
            )
        }
        (Kind::Text { .. }, ..) => from_text(&format!("trim({value})"), to, &plain),
        (Kind::Float, Kind::Integer { .. } | Kind::Decimal { .. }, Manner::Rounded) => {
            // The shortest text of a float is the number that was meant: 1.005, not 1.00499999999999989.
            let (digits, scale) = to.exact().unwrap_or_default();
            let places = (scale + 6).max(10).min(MAX_DIGITS - (digits - scale));
            format!("TRY_CAST(TRY_CAST(CAST({value} AS VARCHAR) AS DECIMAL(38,{places})) AS {to})")
        }
        (Kind::TimestampWithZone, Kind::Timestamp, _) => format!("TRY_CAST({value} AS {to})"),
        (_, Kind::Boolean, _) | (.., Manner::Exact | Manner::File(_)) => reversibly(value, from, to),
        _ if to.is_nested() => reversibly(value, from, to),
        _ => format!("TRY_CAST({value} AS {to})"),
    };
    (sql, true)
}

/// The cast, if casting back gives the value again.
pub(crate) fn reversibly(value: &str, from: &DataType, to: &DataType) -> String {
    let is_through_text = from.kind() == Kind::Float && !matches!(to.kind(), Kind::Boolean);
    let cast = format!(
        "TRY_CAST({} AS {to})",
        if is_through_text { format!("CAST({value} AS VARCHAR)") } else { value.to_owned() }
    );
    format!("CASE WHEN TRY_CAST({cast} AS {from}) = {value} THEN {cast} END")
}

/// A variable's value, which [`is_valid`] has passed.
pub(crate) fn literal(text: Option<&str>, data_type: &DataType) -> String {
    match (text, data_type.kind()) {
        (None, _) => format!("CAST(NULL AS {})", data_type.stored()),
        (Some(text), Kind::Text { .. }) => format!("CAST({} AS VARCHAR)", Text(text)),
        (Some(text), Kind::Timestamp | Kind::TimestampWithZone) if text.len() > "2024-03-25 14:30".len() => {
            convert(&Text(text).to_string(), &DataType::text(), data_type, Manner::Exact).0
        }
        (Some(text), _) => format!("CAST({} AS {data_type})", Text(text.trim())),
    }
}

/// Gives `true` if the text is exactly a value of the type.
pub(crate) fn is_valid(text: &str, data_type: &DataType) -> String {
    let (value, _) = convert(&Text(text).to_string(), &DataType::text(), data_type, Manner::Exact);
    format!("SELECT CAST(({value}) IS NOT NULL AS VARCHAR)")
}

fn matches(text: &str, pattern: &str) -> String {
    format!("regexp_full_match({text}, {})", Text(pattern))
}

fn from_text(text: &str, to: &DataType, notation: &Notation) -> String {
    let cast_if =
        |text: &str, pattern: &str| format!("CASE WHEN {} THEN TRY_CAST({text} AS {to}) END", matches(text, pattern));
    let number = notation.decimal.map_or(text.to_owned(), |mark| without_groups(text, mark));
    let fraction = match to.to_string().as_str() {
        "TIMESTAMP_S" => r"(\.0*)?",
        "TIMESTAMP_MS" => r"(\.\d{1,3}0*)?",
        "TIMESTAMP_NS" => r"(\.\d{1,9}0*)?",
        _ => r"(\.\d{1,6}0*)?",
    };
    let time = format!(r"\d\d?:\d\d(:\d\d{fraction})?");
    let iso = match to.kind() {
        Kind::Integer { .. } | Kind::Decimal { scale: 0, .. } => return cast_if(&number, r"[+-]?\d+(\.0*)?"),
        Kind::Decimal { scale, .. } => return cast_if(&number, &format!(r"[+-]?(\d+\.?|\d*\.\d{{1,{scale}}}0*)")),
        Kind::Float => {
            let digits = cast_if(&number, r"(?i)[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?");
            let word = cast_if(&number, r"(?i)[+-]?(inf|infinity|nan)");
            // A number that is too large would become infinity.
            return format!("CASE WHEN isfinite(TRY_CAST({number} AS {to})) THEN {digits} ELSE {word} END");
        }
        Kind::Other if to.to_string() == "TIME WITH TIME ZONE" => return cast_if(text, &format!("{time}({ZONE})?")),
        Kind::Time => {
            let twelve_hours = format!("CAST(try_strptime({text}, ['%I:%M %p', '%I:%M:%S %p']) AS TIME)");
            return format!("coalesce({}, {twelve_hours})", cast_if(text, &time));
        }
        Kind::Date => cast_if(text, &format!(r"{ISO_DATE}([ T]0?0:00(:00(\.0*)?)?Z?)?")),
        Kind::Timestamp | Kind::TimestampWithZone => {
            // DuckDB takes an offset only directly after seconds.
            let zoned =
                format!(r"regexp_replace(regexp_replace({text}, ' ([+-])', '\1'), '([ T]\d+:\d+)([Z+-])', '\1:00\2')");
            format!(
                "CASE WHEN {} THEN TRY_CAST({text} AS {to})\n  WHEN {}\n  THEN CAST(TRY_CAST({zoned} AS TIMESTAMPTZ) AS {to}) END",
                matches(text, &format!("{ISO_DATE}([ T]{time})?")),
                matches(text, &format!("{ISO_DATE}[ T]{time}{ZONE}")),
            )
        }
        // DuckDB rounds the numbers inside a list or struct, so their text must come back as it was.
        Kind::Other if to.is_nested() => {
            let bare = |text: &str| format!(r#"regexp_replace({text}, '[\s''"]|(\.\d*[1-9])0+\b|\.0+\b', '\1', 'g')"#);
            let cast = format!("TRY_CAST({text} AS {to})");
            return format!("CASE WHEN {} = {} THEN {cast} END", bare(&format!("CAST({cast} AS VARCHAR)")), bare(text));
        }
        Kind::Boolean | Kind::Text { .. } | Kind::Other => return format!("TRY_CAST({text} AS {to})"),
    };
    if notation.dates.is_empty() {
        return iso;
    }
    let times = |format: &str| if format.contains(['H', 'I']) { &TIMES[..1] } else { TIMES };
    let formats =
        notation.dates.iter().flat_map(|format| times(format).iter().map(move |time| format!("{format}{time}")));
    let moment = format!("try_strptime({text}, [{}])", joined(formats.map(|format| Text(&format).to_string()), ", "));
    // `%Y` also takes two digits, as a year of the first century.
    let is_whole =
        if to.kind() == Kind::Date { format!(" AND CAST({moment} AS DATE) = {moment}") } else { String::new() };
    let formatted = format!("CASE WHEN year({moment}) >= 1000{is_whole} THEN CAST({moment} AS {to}) END");
    if notation.dates.iter().any(|format| format.starts_with("%Y") && format.find("%d") < format.find("%m")) {
        formatted
    } else {
        format!("coalesce({iso},\n  {formatted})")
    }
}

fn without_groups(text: &str, mark: char) -> String {
    let groups = format!("{}{}", if mark == ',' { '.' } else { ',' }, Notation::GROUP_MARKS);
    let pattern =
        format!(r"[+-]?(\d*|[1-9]\d{{0,2}}([{groups}]\d{{2,3}})*[{groups}]\d{{3}})(\{mark}\d*)?([eE][+-]?\d+)?");
    format!(
        "CASE WHEN {} THEN translate({text}, {}, '.') END",
        matches(text, &pattern),
        Text(&format!("{mark}{groups}"))
    )
}
