//! Oracle's functions of text.

use super::convert::{self, loose_text};
use super::translator::Translator;
use super::value::{Known, Type, Value};
use super::{Outcome, helpers};

/// NULL adds nothing, and only nothing at all is NULL.
pub fn concatenation(translator: &mut Translator, parts: Vec<Value>) -> Outcome {
    let is_padded = parts.iter().all(|it| matches!(it.value_type, Type::Char | Type::Null));
    let is_filled = parts.iter().any(|it| matches!(it.known, Known::Text(_) | Known::Integer(_)));
    let mut parts: Vec<Value> = parts.into_iter().filter(|it| it.text != "NULL").collect();
    if parts.len() < 2 {
        return parts.pop().map_or(Ok(Value::null()), |only| loose_text(translator, only));
    }
    let part = |it: Value| if it.value_type.is_whole() { Ok(it) } else { loose_text(translator, it) };
    let parts = parts.into_iter().map(part).collect::<Outcome<Vec<_>>>()?;
    let joined = Value::call(if is_padded { Type::Char } else { Type::Text }, "concat", parts);
    Ok(Value { may_be_empty: !is_filled, ..joined })
}

pub fn with_case(translator: &mut Translator, name: &str, value: Value) -> Outcome {
    let value = loose_text(translator, value)?;
    let changed = match name {
        "LOWER" => Value::call(value.value_type, "lower", [&value]),
        "UPPER" => translator.call(&helpers::UPPER, value.value_type, &[&value]),
        _ => return Ok(translator.call(&helpers::INITCAP, value.value_type, &[&value])),
    };
    Ok(Value { may_be_empty: value.may_be_empty, ..changed })
}

pub fn measure(translator: &mut Translator, name: &str, value: Value) -> Outcome {
    let name = match name {
        "LENGTHB" => {
            translator.assume("LENGTHB counts the bytes of UTF-8.");
            "strlen"
        }
        "ASCII" => {
            translator.assume("ASCII and CHR are used only for codes up to 127.");
            "ascii"
        }
        _ => "length",
    };
    Ok(Value::call(Type::Integer, name, [convert::text(translator, value)?]))
}

pub fn chr(translator: &mut Translator, code: Value) -> Outcome {
    let code = convert::small_integer(translator, code)?;
    match code.as_integer() {
        Some(0..=127) => {}
        Some(_) => return Err(format!("`CHR({code})` depends on the database's character set")),
        None => translator.assume("ASCII and CHR are used only for codes up to 127."),
    }
    Ok(Value::call(Type::Text, "chr", [code]))
}

pub fn substr(translator: &mut Translator, value: Value, start: Value, size: Option<Value>) -> Outcome {
    let (value, start) = (loose_text(translator, value)?, convert::integer(translator, start)?);
    let size = size.map(|it| convert::integer(translator, it)).transpose()?;
    // DuckDB goes backwards for a negative size, which finds nothing only before the first character.
    let is_forward = size.as_ref().is_none_or(|it| it.as_integer().is_some_and(|size| size >= 0));
    Ok(match (start.as_integer(), size) {
        (Some(start @ 0..), size) if is_forward || start <= 1 => {
            Value::call(Type::Text, "substr", [value, Value::integer(start.max(1))].into_iter().chain(size)).or_empty()
        }
        (_, Some(size)) => translator.call(&helpers::SUBSTR, Type::Text, &[&value, &start, &size]),
        (_, None) => translator.call(&helpers::SUBSTR_FROM, Type::Text, &[&value, &start]),
    })
}

pub fn instr(
    translator: &mut Translator,
    value: Value,
    part: Value,
    start: Option<Value>,
    nth: Option<Value>,
) -> Outcome {
    let (value, part) = (convert::text(translator, value)?, convert::text(translator, part)?);
    let start = convert::integer(translator, start.unwrap_or(Value::integer(1)))?;
    let nth = convert::integer(translator, nth.unwrap_or(Value::integer(1)))?;
    Ok(match (start.as_integer(), nth.as_integer()) {
        (Some(1), Some(1)) => Value::call(Type::Integer, "instr", [value, part]),
        _ => translator.call(&helpers::INSTR, Type::Integer, &[&value, &part, &start, &nth]),
    })
}

/// Without characters, DuckDB would also trim Unicode's other spaces.
pub fn trim(translator: &mut Translator, name: &str, value: Value, characters: Option<Value>) -> Outcome {
    let value = loose_text(translator, value)?;
    let characters = convert::text(translator, characters.unwrap_or(Value::literal(" ")))?;
    Ok(Value::call(Type::Text, name, [value, characters]).or_empty())
}

pub fn pad(translator: &mut Translator, name: &str, value: Value, size: Value, filling: Option<Value>) -> Outcome {
    let (value, size) = (convert::text(translator, value)?, convert::small_integer(translator, size)?);
    let filling = convert::text(translator, filling.unwrap_or(Value::literal(" ")))?;
    let may_be_empty = size.as_integer().is_none_or(|size| size < 1);
    Ok(Value { may_be_empty, ..Value::call(Type::Text, name, [value, size, filling]) })
}

/// NULL to search for finds nothing, and NULL to put in its place is empty.
pub fn replace(translator: &mut Translator, value: Value, old: Value, new: Option<Value>) -> Outcome {
    let value = loose_text(translator, value)?;
    let mut never_null = |part: Value| -> Outcome<String> {
        if part.text == "NULL" {
            return Ok("''".to_owned());
        }
        let part = loose_text(translator, part)?;
        Ok(if part.as_text().is_some() { part.text } else { format!("coalesce({part}, '')") })
    };
    let new = new.unwrap_or(Value::null());
    let may_be_empty = value.may_be_empty || new.as_text().is_none();
    Ok(Value { may_be_empty, ..Value::call(Type::Text, "replace", [value.text, never_null(old)?, never_null(new)?]) })
}

pub fn translate(translator: &mut Translator, value: Value, old: Value, new: Value) -> Outcome {
    let arguments = [loose_text(translator, value)?, convert::text(translator, old)?, convert::text(translator, new)?];
    Ok(Value::call(Type::Text, "translate", arguments).or_empty())
}
