//! Opens a workbook of any kind, once it is shown to unpack to a fair size.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};

use calamine::{Ods, OdsError, Reader, Sheets, Xls, XlsError, Xlsb, XlsbError, Xlsx, XlsxError};
use quick_xml::events::{BytesStart, Event};
use zip::ZipArchive;

use super::ods;
use crate::error::{Error, Result};
use crate::files::folder::DataFile;

const MAX_UNPACKED_BYTES: u64 = 2 << 30;
/// All of a workbook's text is held in memory.
pub const MAX_TEXT_BYTES: u64 = 1 << 30;
/// Cells pack to a twentieth or so. A part over this size that packs to less than a hundredth holds no real rows.
const MAX_REPETITIVE_BYTES: u64 = 32 << 20;
const MAX_RATIO: u64 = 100;

pub type Book = Sheets<BufReader<File>>;
pub type Archive = ZipArchive<BufReader<File>>;
pub type Fault = Box<dyn std::error::Error>;

pub fn archive(file: &DataFile) -> Result<Archive, Fault> {
    Ok(ZipArchive::new(BufReader::new(file.open()?))?)
}

/// The part whose name ends so, in any letter case.
pub fn part<'a>(archive: &'a mut Archive, ending: &str) -> Result<Option<impl BufRead + use<'a>>, Fault> {
    let count = archive.len();
    let is_it =
        |index: &usize| archive.by_index_raw(*index).is_ok_and(|it| name(&it).ends_with(&ending.to_lowercase()));
    let index = (0..count).find(is_it);
    Ok(index.map(|index| archive.by_index(index)).transpose()?.map(BufReader::new))
}

fn name<R: Read>(part: &zip::read::ZipFile<R>) -> String {
    String::from_utf8_lossy(part.name_raw()).replace('\\', "/").to_lowercase()
}

pub fn attribute(element: &BytesStart, name: &str) -> Option<String> {
    Some(element.try_get_attribute(name).ok()??.value.into_owned())
}

/// Gives each element of this name in an XML part to `take`.
pub fn elements(
    archive: &mut Archive,
    ending: &str,
    name: &str,
    mut take: impl FnMut(&BytesStart),
) -> Result<(), Fault> {
    let Some(part) = part(archive, ending)? else { return Ok(()) };
    let (mut reader, mut buffer) = (quick_xml::Reader::from_reader(part), Vec::new());
    loop {
        match reader.read_event_into(&mut buffer)? {
            Event::Start(element) | Event::Empty(element) if element.local_name().as_ref() == name => take(&element),
            Event::Eof => return Ok(()),
            _ => {}
        }
        buffer.clear();
    }
}

fn check_size(archive: &mut Archive) -> Result<(), String> {
    let mut total = 0u64;
    for index in 0..archive.len() {
        let Ok(part) = archive.by_index_raw(index) else { continue };
        total = total.saturating_add(part.size());
        if total > MAX_UNPACKED_BYTES {
            return Err(format!("a workbook can't be over {} GB unpacked", MAX_UNPACKED_BYTES >> 30));
        }
        if part.size() > MAX_TEXT_BYTES && name(&part).contains("sharedstrings") {
            return Err(format!("a workbook's shared strings can't be over {} GB unpacked", MAX_TEXT_BYTES >> 30));
        }
        if part.size() > MAX_REPETITIVE_BYTES && part.size() / MAX_RATIO > part.compressed_size() {
            let (name, size) = (name(&part), part.size() >> 20);
            return Err(format!("its part {name} unpacks to {size} MB, which is over {MAX_RATIO} times its size"));
        }
    }
    Ok(())
}

pub fn open(file: &DataFile) -> Result<Book> {
    let (name, reader) = (&file.name, || file.open().map(BufReader::new));
    let ending = file.path.rsplit('.').next().unwrap_or_default().to_lowercase();
    let damaged = |error: &dyn std::fmt::Display| {
        Error::Failed(format!("{name}: this is no .{ending} workbook, or it is damaged: {error}"))
    };
    // What is no archive at all is left for the next step to name, as it may be a workbook with a password.
    if let Ok(mut archive) = ZipArchive::new(reader()?) {
        check_size(&mut archive).map_err(|cause| Error::Failed(format!("{name}: {cause}: save it as CSV")))?;
        for index in 0..archive.len() {
            let part = archive.by_index(index).map_err(|error| damaged(&error))?;
            let stated = part.size();
            if io::copy(&mut part.take(stated + 1), &mut io::sink()).map_err(|error| damaged(&error))? > stated {
                return Err(damaged(&"a part is larger than it says"));
            }
        }
        if ending == "ods" && ods::is_too_large(&mut archive) {
            return Err(Error::Failed(format!("{name}: its repeated cells come to over {} GB", MAX_TEXT_BYTES >> 30)));
        }
    }
    let opened = match ending.as_str() {
        "xls" => Xls::new(reader()?).map(Sheets::Xls).map_err(calamine::Error::Xls),
        "xlsb" => Xlsb::new(reader()?).map(Sheets::Xlsb).map_err(calamine::Error::Xlsb),
        "ods" => Ods::new(reader()?).map(Sheets::Ods).map_err(calamine::Error::Ods),
        _ => Xlsx::new(reader()?).map(Sheets::Xlsx).map_err(calamine::Error::Xlsx),
    };
    opened.map_err(|error| match error {
        calamine::Error::Xlsx(XlsxError::Password)
        | calamine::Error::Xlsb(XlsbError::Password)
        | calamine::Error::Xls(XlsError::Password)
        | calamine::Error::Ods(OdsError::Password) => {
            Error::Failed(format!("{name}: this workbook has a password: save a copy without one"))
        }
        other => damaged(&other),
    })
}
