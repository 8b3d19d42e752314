//! Oracle Planning's "Naming Restrictions for Dimensions, Members, and Aliases".

use std::collections::{HashMap, HashSet};

use super::headings::{self, ALIAS, DATA_STORAGE, DESCRIPTION};

const MAX_CHARACTERS: usize = 80;
const NOWHERE: [char; 5] = ['"', '[', ']', '\\', '/'];
const NOT_FIRST: [char; 15] = ['@', '&', ',', '-', '=', '<', '(', ')', '.', '+', '_', '|', '{', '}', '\''];
const RESERVED: &str = "ALL AND ASSIGN AVERAGE CALC CALCMBR COPYFORWARD CROSSDIM CURMBRNAME DIM DIMNAME DIV DYNAMIC \
    EMPTYPARM EQ EQOP EXCEPT EXP EXPERROR FLOAT FUNCTION GE GEN GENRANGE GROUP GT ID IDERROR INTEGER LE LEVELRANGE LOCAL \
    LOOPBLOCK LOOPPARMS LT MBR MBRNAME MBRONLY MINUS MISSING MUL MULOP NE NON NONINPUT NOT OR PAREN PARENPARM PERCENT PLUS \
    RELOP SET SKIPBOTH SKIPMISSING SKIPNONE SKIPZERO TO TOLOCALRATE TRAILMISSING TRAILSUM UMINUS UPPER VARORXMBR XMBRONLY \
    $$UNIVERSE$$ $$$UNIVERSE$$$ #MISSING #MI";
/// In place of a value, it takes the one in Planning away.
const NONE: &str = "<none>";
const HAS_TAG: &str = "has an HTML tag";

fn has_tag(text: &str) -> bool {
    let starts_tag = |rest: &str| rest.starts_with(|it: char| it.is_ascii_alphabetic() || it == '/');
    text.split('<').skip(1).any(|rest| starts_tag(rest) && rest.contains('>'))
}

/// What is wrong with the name of a dimension, a member or an alias.
fn fault(name: &str) -> Option<String> {
    let Some(first) = name.chars().next() else { return Some("is empty".to_owned()) };
    let (length, barred) = (name.chars().count(), name.chars().find(|it| NOWHERE.contains(it)));
    Some(match barred {
        _ if length > MAX_CHARACTERS => format!("has {length} characters, and may have {MAX_CHARACTERS}"),
        _ if name.contains(char::is_control) => "has a tab, a line break or another control character".to_owned(),
        _ if has_tag(name) => HAS_TAG.to_owned(),
        Some(barred) => format!("has the character {barred}"),
        _ if name.trim() != name => "starts or ends with a space".to_owned(),
        _ if NOT_FIRST.contains(&first) => format!("starts with the character {first}"),
        _ if RESERVED.split(' ').any(|word| word.eq_ignore_ascii_case(name)) => "is a reserved word".to_owned(),
        _ => return None,
    })
}

fn property_fault(heading: &str, value: &str) -> Option<String> {
    match heading {
        _ if value.is_empty() || value == NONE => None,
        DESCRIPTION => has_tag(value).then(|| HAS_TAG.to_owned()),
        DATA_STORAGE if value.eq_ignore_ascii_case("shared") => {
            Some("is for a member that has its base elsewhere".to_owned())
        }
        _ => fault(value).filter(|_| heading.starts_with(ALIAS)),
    }
}

/// On one line.
fn shown(text: &str) -> String {
    format!("`{}`", text.replace(char::is_control, " "))
}

/// A line for each name that Planning would refuse. `rows` are those of the members that aren't shared.
pub fn faults<'a>(headings: &[String], rows: impl Iterator<Item = &'a [Option<String>]>) -> Vec<String> {
    let Some((dimension, others)) = headings.split_first() else { return Vec::new() };
    let own = fault(dimension).or(headings::known(dimension).map(|_| "is the name of a property".to_owned()));
    let mut found = Vec::from_iter(own.map(|fault| format!("the dimension {} {fault}", shown(dimension))));
    let mut seen = HashSet::new();
    let repeated = others.iter().filter(|heading| !seen.insert(*heading));
    found.extend(repeated.map(|heading| format!("the heading {} is that of two columns", shown(heading))));
    let mut taken = HashMap::from([(dimension.to_lowercase(), ("the dimension", dimension.as_str()))]);
    for row in rows {
        let member = row.first().and_then(Option::as_deref).unwrap_or_default();
        let twin = taken.insert(member.to_lowercase(), ("the member", member));
        let twin =
            twin.map(|(kind, name)| format!("has the name of {kind} {}, since letter case doesn't count", shown(name)));
        found.extend(fault(member).or(twin).map(|fault| format!("the member {} {fault}", shown(member))));
        for (heading, value) in headings.iter().zip(row).skip(2).filter_map(|(it, value)| Some((it, value.as_deref()?)))
        {
            let line = |fault| format!("the member {}: its {heading} {} {fault}", shown(member), shown(value));
            found.extend(property_fault(heading, value).map(line));
        }
    }
    found
}
