//! Oracle's formats of numbers, for `TO_CHAR` and `TO_NUMBER`.

use super::translator::Translator;
use super::value::{Type, Value};
use super::{Outcome, convert};
use crate::project::Function;
use crate::sql::{Text, joined};

const MAX_WHOLE_DIGITS: usize = 37;
/// A replacement can name nine groups.
const MAX_GROUPS: usize = 9;

#[derive(Clone, Copy, PartialEq)]
enum Sign {
    /// A minus or nothing, in front.
    Usual,
    /// `S` at the start.
    Leading,
    /// `S` at the end.
    Trailing,
    /// `MI`.
    TrailingMinus,
    /// `PR`.
    Brackets,
}

pub struct Format {
    written: String,
    is_compact: bool,
    sign: Sign,
    has_dollar: bool,
    /// Of `9`, `0` and commas.
    whole: String,
    /// Of `9` and `0`.
    fraction: String,
    /// What stands for the point and the comma.
    separators: [char; 2],
}

impl Format {
    pub fn new(translator: &mut Translator, written: &str, settings: Option<&str>) -> Outcome<Self> {
        let upper = written.to_uppercase();
        let rest = upper.strip_prefix("FM").unwrap_or(&upper);
        let signs = [
            (rest.strip_prefix('S'), Sign::Leading),
            (rest.strip_suffix('S'), Sign::Trailing),
            (rest.strip_suffix("MI"), Sign::TrailingMinus),
            (rest.strip_suffix("PR"), Sign::Brackets),
        ];
        let (rest, sign) =
            signs.into_iter().find_map(|(rest, sign)| Some((rest?, sign))).unwrap_or((rest, Sign::Usual));
        let mask = rest.strip_prefix('$').unwrap_or(rest).replace('D', ".").replace('G', ",");
        let (whole, fraction) = mask.split_once('.').unwrap_or((&mask, ""));
        let is_mask = whole.split(',').chain([fraction]).all(|it| it.bytes().all(|it| it == b'9' || it == b'0'))
            && (whole.is_empty() || whole.split(',').all(|it| !it.is_empty()))
            && whole.split(',').count() <= MAX_GROUPS
            && (1..=MAX_WHOLE_DIGITS).contains(&mask.replace([',', '.'], "").len())
            && !mask.ends_with('.');
        if !is_mask {
            return Err(format!("the format '{written}' has no translation"));
        }
        let separators = match settings.map(separators).transpose()? {
            _ if !rest.contains(['D', 'G']) => ['.', ','],
            Some(given) => given,
            None => {
                translator.assume("In a format, D is a point and G a comma (NLS_NUMERIC_CHARACTERS).");
                ['.', ',']
            }
        };
        Ok(Self {
            written: written.to_owned(),
            is_compact: upper.starts_with("FM"),
            sign,
            has_dollar: rest.starts_with('$'),
            whole: whole.to_owned(),
            fraction: fraction.to_owned(),
            separators,
        })
    }

    /// Each format becomes a function of the project.
    pub fn write(&self, translator: &mut Translator, value: Value) -> Outcome {
        let value = convert::number(translator, value)?;
        let value = match value.value_type {
            // Its shortest digits are those that Oracle had.
            Type::Float => value.cast(Type::Text, "VARCHAR").cast(Type::Decimal, "DECIMAL(38,18)"),
            _ => convert::exact(value),
        };
        let spelt = self.written.to_lowercase().replace('.', "d").replace(',', "g").replace('$', "l");
        let function = Function {
            of: vec!["n".to_owned()],
            is: format!("list_transform([n], lambda v: {})[1]", self.text_of_v()),
            description: format!("Oracle's TO_CHAR(n, '{}').", self.written),
        };
        Ok(Value::call(Type::Text, &translator.add(&format!("oracle_to_char_{spelt}"), function), [value]))
    }

    fn text_of_v(&self) -> String {
        let blank = if self.is_compact { "" } else { " " };
        let sign = |negative: &str, positive: &str| Some(format!("if(v < 0, '{negative}', '{positive}')"));
        let (before, after) = match self.sign {
            Sign::Usual => (sign("-", ""), None),
            Sign::Leading => (sign("-", "+"), None),
            Sign::Trailing => (None, sign("-", "+")),
            Sign::TrailingMinus => (None, sign("-", blank)),
            Sign::Brackets => (sign("<", ""), sign(">", blank)),
        };
        let dollar = self.has_dollar.then(|| "'$'".to_owned());
        let signs = [&before, &after, &dollar].into_iter().flatten().count();
        let width = signs + self.whole.len() + self.fraction_width();
        let rounded = format!("CAST(abs(v) AS DECIMAL(38,{}))", self.fraction.len());
        let text = joined([before, dollar, Some(self.digits(&rounded)), after].into_iter().flatten(), " || ");
        let text = if self.is_compact { text } else { format!("lpad({text}, {width}, ' ')") };
        let limit = "0".repeat(self.whole.replace(',', "").len());
        format!("CASE WHEN {rounded} >= 1{limit} THEN '{}' ELSE {text} END", "#".repeat(width))
    }

    fn fraction_width(&self) -> usize {
        if self.fraction.is_empty() { 0 } else { self.fraction.len() + 1 }
    }

    /// All the places of the format are filled, and then those zeros go that it doesn't ask for.
    fn digits(&self, rounded: &str) -> String {
        let replaced =
            |text: String, pattern: &str, with: &str| format!("regexp_replace({text}, '{pattern}', '{with}')");
        let groups: Vec<&str> = self.whole.split(',').collect();
        let width = groups.concat().len().max(1) + self.fraction_width();
        let mut text = format!("lpad(CAST({rounded} AS VARCHAR), {width}, '0')");
        if groups.len() > 1 {
            let pattern: String = groups.iter().map(|it| format!("(.{{{}}})", it.len())).collect();
            text = replaced(text, &format!("^{pattern}"), &joined((1..=groups.len()).map(|it| format!("\\{it}")), ","));
        }
        let optional = self.whole.find('0').unwrap_or(self.whole.len().max(1) - usize::from(self.fraction.is_empty()));
        if optional > 0 {
            text = replaced(text, &format!("^[0,]{{0,{optional}}}"), "");
        }
        let optional = self.fraction.len() - self.fraction.trim_end_matches('9').len();
        if self.is_compact && optional > 0 {
            text = replaced(replaced(text, &format!("0{{0,{optional}}}$"), ""), "^\\.$", "0.");
        }
        match self.separators {
            ['.', ','] => text,
            own => format!("translate({text}, '.,', {})", Text(&String::from_iter(own))),
        }
    }

    pub fn read(&self, translator: &mut Translator, value: Value) -> Outcome {
        if !matches!(self.sign, Sign::Usual | Sign::Leading) {
            return Err(format!("reading a number as '{}' has no translation", self.written));
        }
        let mut text = convert::text(translator, value)?;
        let [point, comma] = self.separators;
        let dropped = self.whole.contains(',').then_some(comma).into_iter().chain(self.has_dollar.then_some('$'));
        let old: String = [point].into_iter().chain(dropped).collect();
        if old != "." {
            text = Value::atom(Type::Text, format!("translate({text}, {}, '.')", Text(&old)));
        }
        let value_type = if self.fraction.is_empty() { Type::Whole } else { Type::Decimal };
        Ok(text.cast(value_type, &format!("DECIMAL(38,{})", self.fraction.len())))
    }
}

/// From `NLS_NUMERIC_CHARACTERS = ',.'`.
fn separators(settings: &str) -> Outcome<[char; 2]> {
    let given = settings.split_once('=').filter(|(name, _)| name.trim().eq_ignore_ascii_case("NLS_NUMERIC_CHARACTERS"));
    let characters = given.map(|(_, value)| value.trim().trim_matches(['\'', '"']).chars().collect::<Vec<_>>());
    characters.and_then(|it| it.try_into().ok()).ok_or_else(|| format!("`{settings}` has no translation"))
}
