//! Oracle's formats of dates, for `TO_CHAR`, `TO_DATE` and `TO_TIMESTAMP`.

use chrono::{NaiveDate, NaiveDateTime};

use super::translator::Translator;
use super::value::{Level, Type, Value};
use super::{Outcome, convert, date, helpers};
use crate::sql::{Text, joined};

/// Oracle's Julian day of 1970-01-01.
const JULIAN_EPOCH: i32 = 2_440_588;
/// Each element with its code for `strftime`, if it has one. One that starts with another comes before that.
const ELEMENTS: &[(&str, &str)] = &[
    ("YYYY", "%Y"),
    ("RRRR", "%Y"),
    ("IYYY", "%G"),
    ("YY", "%y"),
    ("RR", "%y"),
    ("MONTH", "%B"),
    ("MON", "%b"),
    ("MM", "%m"),
    ("MI", "%M"),
    ("DDD", "%j"),
    ("DD", "%d"),
    ("DAY", "%A"),
    ("DY", "%a"),
    ("D", ""),
    ("HH24", "%H"),
    ("HH12", "%I"),
    ("HH", "%I"),
    ("SSSSS", ""),
    ("SS", "%S"),
    ("FF", "%f"),
    ("AM", "%p"),
    ("PM", "%p"),
    ("IW", "%V"),
    ("WW", ""),
    ("W", ""),
    ("Q", ""),
    ("J", ""),
];

enum Piece<'a> {
    Literal(&'a str),
    Element(Element<'a>),
}

struct Element<'a> {
    name: &'static str,
    code: &'static str,
    /// Its letters give the case of a name, and a digit after `FF` the places.
    written: &'a str,
    /// Whether `FM` has turned off padding.
    is_compact: bool,
}

impl Element<'_> {
    fn places(&self) -> usize {
        self.written[self.name.len()..].parse().unwrap_or(6)
    }

    fn is_of_time(&self) -> bool {
        ["%H", "%I", "%M", "%S", "%f", "%p"].contains(&self.code)
    }
}

fn pieces(format: &str) -> Outcome<Vec<Piece<'_>>> {
    let (mut rest, mut pieces, mut is_compact) = (format, Vec::new(), false);
    while let Some(first) = rest.chars().next() {
        let starts_with = |name: &str| rest.get(..name.len()).is_some_and(|it| it.eq_ignore_ascii_case(name));
        let length = if let Some((name, code)) = ELEMENTS.iter().find(|(name, _)| starts_with(name)) {
            let has_places = *name == "FF" && rest[2..].starts_with(|c| ('1'..='9').contains(&c));
            let written = &rest[..name.len() + usize::from(has_places)];
            pieces.push(Piece::Element(Element { name, code, written, is_compact }));
            written.len()
        } else if starts_with("FM") || starts_with("FX") {
            is_compact ^= starts_with("FM");
            2
        } else if starts_with("X") {
            pieces.push(Piece::Literal("."));
            1
        } else if first == '"' {
            let text = rest[1..].split('"').next().unwrap_or_default();
            pieces.push(Piece::Literal(text));
            rest.len().min(text.len() + 2)
        } else if first.is_alphanumeric() {
            return Err(format!("the format '{format}' has no translation from `{rest}` on"));
        } else {
            pieces.push(Piece::Literal(&rest[..first.len_utf8()]));
            first.len_utf8()
        };
        rest = &rest[length..];
    }
    Ok(pieces)
}

fn elements<'a>(pieces: &'a [Piece<'a>]) -> impl Iterator<Item = &'a Element<'a>> {
    pieces.iter().filter_map(|piece| if let Piece::Element(element) = piece { Some(element) } else { None })
}

fn assume_english(translator: &mut Translator, pieces: &[Piece]) {
    if elements(pieces).any(|it| ["%B", "%b", "%A", "%a"].contains(&it.code)) {
        translator.assume("Months and weekdays have their English names (NLS_DATE_LANGUAGE).");
    }
}

pub fn check_language(settings: Option<&str>) -> Outcome<()> {
    let Some(settings) = settings else { return Ok(()) };
    match settings.to_uppercase().replace([' ', '\''], "").as_str() {
        "NLS_DATE_LANGUAGE=AMERICAN" | "NLS_DATE_LANGUAGE=ENGLISH" => Ok(()),
        _ => Err(format!("`{settings}` has no translation: only English names have")),
    }
}

/// How a piece is written.
enum Part {
    Code(String),
    /// The code, whose text is then in capitals.
    Capitals(&'static str),
    Computed(String),
}

fn part(piece: &Piece, value: &Value) -> Part {
    let element = match piece {
        Piece::Literal(text) => return Part::Code(text.replace('%', "%%")),
        Piece::Element(element) => element,
    };
    let Element { name, code, written, is_compact } = *element;
    let number = |text: String, digits: usize| match digits {
        2.. if !is_compact => Part::Computed(format!("lpad(CAST({text} AS VARCHAR), {digits}, '0')")),
        _ => Part::Computed(format!("CAST({text} AS VARCHAR)")),
    };
    let is_lower = |at: usize| written.as_bytes()[at].is_ascii_lowercase();
    match name {
        "MONTH" | "MON" | "DAY" | "DY" | "AM" | "PM" => {
            let is_padded = !is_compact && matches!(name, "MONTH" | "DAY");
            let text = format!("strftime({value}, '{code}')");
            let text = match (is_lower(0), is_lower(1) || code == "%p") {
                (true, _) => format!("lower({text})"),
                (false, true) if !is_padded => return Part::Code(code.to_owned()),
                (false, true) => text,
                (false, false) if !is_padded => return Part::Capitals(code),
                (false, false) => format!("upper({text})"),
            };
            Part::Computed(if is_padded { format!("rpad({text}, 9, ' ')") } else { text })
        }
        "FF" => match element.places() {
            3 => Part::Code("%g".to_owned()),
            6 => Part::Code("%f".to_owned()),
            places => Part::Computed(format!("rpad(strftime({value}, '%f'), {places}, '0')")),
        },
        "Q" => number(format!("quarter({value})"), 1),
        "D" => number(format!("dayofweek({value}) + 1"), 1),
        "W" => number(format!("(day({value}) + 6) // 7"), 1),
        "WW" => number(format!("(dayofyear({value}) + 6) // 7"), 2),
        "IW" if is_compact => number(format!("week({value})"), 2),
        "J" => number(format!("CAST({value} AS DATE) - DATE '1970-01-01' + {JULIAN_EPOCH}"), 1),
        "SSSSS" => number(format!("date_diff('second', CAST({value} AS DATE), {value})"), 5),
        "YYYY" | "RRRR" | "IYYY" => Part::Code(code.to_owned()),
        _ => Part::Code(if is_compact { code.replace('%', "%-") } else { code.to_owned() }),
    }
}

/// The pieces as one call of `strftime`, if they can be.
fn in_one_call(pieces: &[Piece], value: &Value) -> Option<Value> {
    let (mut format, mut has_capitals, mut has_small_letters) = (String::new(), false, false);
    for piece in pieces {
        match part(piece, value) {
            Part::Code(code) => format += &code,
            Part::Capitals(code) => {
                (format, has_capitals) = (format + code, true);
                continue;
            }
            Part::Computed(_) => return None,
        }
        has_small_letters |= match piece {
            Piece::Literal(text) => text.chars().any(char::is_lowercase),
            Piece::Element(element) => ["%B", "%b", "%A", "%a"].contains(&element.code),
        };
    }
    let call = Value::atom(Type::Text, format!("strftime({value}, {})", Text(&format)));
    let call = Value { may_be_empty: format.is_empty(), ..call };
    match (has_capitals, has_small_letters) {
        (false, _) => Some(call),
        (true, false) => Some(Value::call(Type::Text, "upper", [call])),
        (true, true) => None,
    }
}

pub fn to_char(translator: &mut Translator, value: &Value, format: &str) -> Outcome {
    let pieces = pieces(format)?;
    assume_english(translator, &pieces);
    if elements(&pieces).any(|it| it.name == "D") {
        date::assume_sunday_first(translator);
    }
    if let Some(call) = in_one_call(&pieces, value) {
        return Ok(call);
    }
    Ok(value.shared(|value| {
        let is_code = |piece: &Piece| matches!(part(piece, value), Part::Code(_));
        let runs = pieces.chunk_by(|a, b| is_code(a) && is_code(b)).map(|run| match (run, part(&run[0], value)) {
            (_, Part::Computed(text)) => text,
            ([Piece::Literal(text)], _) => Text(text).to_string(),
            _ => in_one_call(run, value).map(|it| it.text).unwrap_or_default(),
        });
        let runs: Vec<String> = runs.collect();
        Value::new(Type::Text, if runs.len() > 1 { Level::Concatenation } else { Level::Atom }, runs.join(" || "))
    }))
}

/// The format for `strptime`, and then those without the fraction and without the time, which Oracle lets text leave out.
fn formats(pieces: &[Piece], prefix: &str, year: &str) -> Vec<String> {
    let code = |piece: &Piece| match piece {
        Piece::Literal(text) => text.replace('%', "%%"),
        Piece::Element(element) if matches!(element.name, "YY" | "RR" | "RRRR") => year.to_owned(),
        Piece::Element(element) if element.name == "FF" && element.places() > 6 => "%n".to_owned(),
        Piece::Element(element) => element.code.to_owned(),
    };
    let end_of_last = |is_kept: fn(&Element) -> bool| {
        pieces.iter().rposition(|it| matches!(it, Piece::Element(element) if is_kept(element))).map(|at| at + 1)
    };
    let ends = [Some(pieces.len()), end_of_last(|it| it.name != "FF"), end_of_last(|it| !it.is_of_time())];
    let mut ends: Vec<usize> = ends.into_iter().flatten().collect();
    ends.dedup();
    ends.iter().map(|end| format!("{prefix}{}", pieces[..*end].iter().map(code).collect::<String>())).collect()
}

fn listed(formats: &[String]) -> Value {
    let items = joined(formats.iter().map(|it| Text(it)), ", ");
    Value::atom(Type::Other, if formats.len() > 1 { format!("[{items}]") } else { items })
}

pub fn to_date(translator: &mut Translator, is_timestamp: bool, value: Value, format: &str) -> Outcome {
    if value.value_type.is_time() {
        return Err("a date that is read with a format is first written as the session's settings say".to_owned());
    }
    let pieces = pieces(format)?;
    let value_type = if is_timestamp { Type::Timestamp } else { Type::Date };
    if let [Piece::Element(Element { name: "J", .. })] = pieces[..] {
        let days = convert::small_integer(translator, value)?;
        return Ok(Value::new(Type::Day, Level::Sum, format!("DATE '1970-01-01' + ({days} - {JULIAN_EPOCH})")));
    }
    if let Some(element) = elements(&pieces).find(|it| ["", "%G", "%V"].contains(&it.code)) {
        return Err(format!("reading a date with `{}` in its format has no translation", element.name));
    }
    let mut text = convert::text(translator, value)?;
    let has = |codes: &[&str]| elements(&pieces).any(|it| codes.contains(&it.code));
    // Oracle takes a missing year or month from its clock.
    let missing = |codes: &[&str], code: &'static str| if has(codes) { "" } else { code };
    let prefix = [missing(&["%Y", "%y"], "%Y "), missing(&["%m", "%b", "%B", "%j"], "%m ")].concat();
    let long = formats(&pieces, &prefix, "%Y");
    let first_year = elements(&pieces).find_map(|it| match it.name {
        "YY" => Some(2000),
        "RR" | "RRRR" => Some(1950),
        _ => None,
    });
    if !is_timestamp
        && first_year.is_none()
        && !has(&["%f"])
        && let Some(literal) = read_now(&text, &long)
    {
        return Ok(literal);
    }
    if !prefix.is_empty() {
        let today = date::clock(translator, Type::Day);
        text = Value::atom(Type::Text, format!("strftime({today}, '{prefix}') || {}", text.at(Level::Atom)));
    }
    assume_english(translator, &pieces);
    translator.assume(format!(
        "Text that is read as '{format}' has just that form. Oracle also takes other separators, and here such a row fails."
    ));
    let parsed = match first_year {
        Some(year) => {
            let short = listed(&formats(&pieces, &prefix, "%y"));
            translator.call(&helpers::TO_DATE, value_type, &[&text, &short, &listed(&long), &Value::integer(year)])
        }
        None => Value::call(value_type, "strptime", [text, listed(&long)]),
    };
    let has_nanoseconds = elements(&pieces).any(|it| it.name == "FF" && it.places() > 6);
    Ok(if has_nanoseconds { parsed.cast(value_type, "TIMESTAMP") } else { parsed })
}

/// A literal that has one of the formats, as a literal of a date.
fn read_now(value: &Value, formats: &[String]) -> Option<Value> {
    let text = value.as_text()?;
    formats.iter().find_map(|format| {
        if format.contains("%H") || format.contains("%I") || format.contains("%M") || format.contains("%S") {
            NaiveDateTime::parse_from_str(text, format).ok().map(|it| date::of_time(it, Type::Date))
        } else {
            NaiveDate::parse_from_str(text, format).ok().map(date::of_day)
        }
    })
}

/// Text where a date is needed. The session's format isn't known, so it takes those forms that have only one meaning.
pub fn without_format(translator: &mut Translator, text: Value) -> Value {
    let long = ["%Y-%m-%d", "%Y-%m-%d %H:%M:%S", "%d-%b-%Y"].map(str::to_owned);
    let has_whole_year = |it: &str| it.split(['-', ' ']).any(|part| part.len() == 4);
    if let Some(literal) = read_now(&text, &long).filter(|_| text.as_text().is_some_and(has_whole_year)) {
        return literal;
    }
    translator.assume("Text that becomes a date without a format is DD-MON-RR or YYYY-MM-DD (NLS_DATE_FORMAT).");
    let arguments = [&text.never_empty(), &Value::literal("%d-%b-%y"), &listed(&long), &Value::integer(1950)];
    translator.call(&helpers::TO_DATE, Type::Date, &arguments)
}

/// `TO_DATE` or `TO_TIMESTAMP` without a format. Oracle would turn a date into text first.
pub fn to_date_by_default(translator: &mut Translator, is_timestamp: bool, value: Value) -> Outcome {
    let value = match value.value_type {
        Type::Timestamp | Type::ZonedTimestamp => return Err("reading a timestamp as a date needs a format".to_owned()),
        Type::Day | Type::Date | Type::Unknown => convert::text(translator, value)?,
        _ => value,
    };
    let date = convert::time(translator, value)?;
    Ok(if is_timestamp { date.cast(Type::Timestamp, "TIMESTAMP") } else { date })
}
