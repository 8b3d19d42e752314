//! One export file, as the rows that it holds.

use encoding_rs::{Encoding, UTF_8};
use quick_xml::Reader;
use quick_xml::escape::resolve_xml_entity;
use quick_xml::events::{BytesStart, Event};
use starwright_core::design::import::odi::Export;

use crate::error::{Error, Result};

pub const ROOT: &str = "SunopsisExport";

/// By its byte order mark, or else by its declaration.
fn encoding(bytes: &[u8]) -> std::result::Result<&'static Encoding, String> {
    let head = String::from_utf8_lossy(&bytes[..bytes.len().min(256)]);
    let Ok(Event::Decl(declaration)) = Reader::from_str(head.trim_start()).read_event() else { return Ok(UTF_8) };
    let Some(Ok(label)) = declaration.encoding() else { return Ok(UTF_8) };
    // Java names some of them without their hyphens.
    let known = [label.to_string(), label.replace("ISO8859_", "ISO-8859-"), label.replace("Cp", "windows-")];
    let found = known.iter().find_map(|label| Encoding::for_label(label.as_bytes()));
    found.map(Encoding::output_encoding).ok_or_else(|| format!("the encoding {label} is unknown"))
}

fn attribute(element: &BytesStart, name: &str) -> String {
    element.try_get_attribute(name).ok().flatten().map(|it| it.value.into_owned()).unwrap_or_default()
}

#[derive(Default)]
struct Field {
    name: String,
    is_text: bool,
    bare: String,
    quoted: Option<String>,
}

impl Field {
    /// ODI writes NULL as a bare `null`, and for a number also inside CDATA.
    fn finish(self) -> Option<(Box<str>, Box<str>)> {
        let (value, may_be_null) = self.quoted.as_deref().map_or((self.bare.trim(), true), |it| (it, !self.is_text));
        let is_null = value.is_empty() || (may_be_null && value == "null");
        (!is_null).then(|| (self.name.as_str().into(), value.into()))
    }
}

/// Gives `false` for XML of another kind.
pub fn read(name: &str, bytes: &[u8], export: &mut Export) -> Result<bool> {
    let (text, _, is_damaged) = encoding(bytes).map_err(|why| Error::Failed(format!("{name}:1: {why}")))?.decode(bytes);
    let mut reader = Reader::from_str(&text);
    reader.config_mut().expand_empty_elements = true;
    let refuse = |at: u64, why: &str| {
        let line = text.bytes().take(usize::try_from(at).unwrap_or(usize::MAX)).filter(|it| *it == b'\n').count() + 1;
        Error::Failed(format!("{name}:{line}: {why}"))
    };
    let (mut depth, mut doctype, mut is_whole) = (0_usize, None, false);
    let (mut class, mut fields, mut field) = (None, Vec::new(), None::<Field>);
    loop {
        let at = reader.buffer_position();
        let event = reader.read_event().map_err(|error| match error {
            quick_xml::Error::Syntax(_) => refuse(at, "the file is cut off, or is not XML"),
            _ => refuse(at, "this is not well-formed XML"),
        })?;
        match event {
            Event::DocType(_) => doctype = Some(at),
            Event::Start(element) => {
                depth += 1;
                match (depth, element.name().as_ref(), doctype) {
                    (1, ROOT, None) if is_damaged => {
                        let at = text.find(char::REPLACEMENT_CHARACTER).unwrap_or(0) as u64;
                        return Err(refuse(at, "this is not in the encoding that the file declares"));
                    }
                    (1, ROOT, None) => export.start_file(),
                    (_, _, Some(at)) if depth > 1 || element.name().as_ref() == ROOT => {
                        return Err(refuse(
                            at,
                            "a DOCTYPE can declare entities, and no export has one, so it is refused",
                        ));
                    }
                    (1, ..) if is_whole => return Err(refuse(at, "there is more after the end of the export")),
                    (1, ..) => return Ok(false),
                    (2, "Object", _) => class = Export::class(&attribute(&element, "class")),
                    (3, "Field", _) if class.is_some() => {
                        let is_text = attribute(&element, "type").ends_with("String");
                        field = Some(Field { name: attribute(&element, "name"), is_text, ..Field::default() });
                    }
                    _ => {}
                }
            }
            Event::End(_) => {
                match (depth, class) {
                    (3, _) => fields.extend(field.take().and_then(Field::finish)),
                    (2, Some(own)) => {
                        export.add(own, std::mem::take(&mut fields));
                        class = None;
                    }
                    _ => {}
                }
                depth = depth.saturating_sub(1);
                is_whole = depth == 0;
            }
            Event::Text(part) => field.iter_mut().for_each(|it| it.bare += &part.xml10_content()),
            Event::CData(part) => {
                field.iter_mut().for_each(|it| *it.quoted.get_or_insert_default() += &part.xml10_content())
            }
            Event::GeneralRef(entity) => {
                let numbered = entity.resolve_char_ref().ok().flatten().map(String::from);
                let text = numbered.or_else(|| resolve_xml_entity(&entity).map(str::to_owned));
                let text = text.ok_or_else(|| refuse(at, "an entity that XML doesn't define is refused"))?;
                field.iter_mut().for_each(|it| it.bare += &text);
            }
            Event::Eof if is_whole => return Ok(true),
            Event::Eof => return Err(refuse(at, "the file is cut off, or is not XML")),
            _ => {}
        }
    }
}
