//! A file's bytes as UTF-8.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8};
use flate2::bufread::GzDecoder;
use starwright_core::fix::Control;
use starwright_core::project::Csv;

use super::folder::DataFile;
use crate::error::{Context, Error, Result};

/// Stands for bytes that are invalid in their encoding. No UTF-8 holds it, so its row is found out.
const INVALID: u8 = 0xFE;
const BUFFER_BYTES: usize = 1 << 16;

/// `None` for UTF-8, which is checked and not decoded.
pub fn encoding(csv: &Csv) -> Result<Option<&'static Encoding>, String> {
    let Some(label) = &csv.encoding else { return Ok(None) };
    let found =
        Encoding::for_label_no_replacement(label.as_bytes()).or(Encoding::for_label(label.replace('-', "").as_bytes()));
    found
        .map(|found| Some(found).filter(|found| *found != UTF_8))
        .ok_or(format!("`{label}` is not an encoding such as windows-1252"))
}

/// The encoding that the datastore or a byte-order mark names, if either does.
#[derive(Clone, Copy)]
pub struct Declared(Option<&'static Encoding>);

impl Declared {
    /// Why a row with invalid bytes is a reject. Where nothing names the encoding, it is more likely another.
    pub fn fault(self, file: &DataFile, line: u64, text: &[u8]) -> Result<String> {
        let Some(encoding) = self.0 else {
            let cause = "this is not UTF-8 text: set the datastore's csv.encoding, such as windows-1252";
            return Err(Error::mended_by(Control::Encoding, format!("{}:{line}: {cause}", file.name)));
        };
        let shown: String = String::from_utf8_lossy(text).trim().chars().take(2000).collect();
        Ok(format!("this row has bytes that are not {}: {shown}", encoding.name()))
    }
}

/// The file's text, which is UTF-8 except where its bytes are invalid.
pub fn decoded(file: &DataFile, csv: &Csv) -> Result<(Box<dyn Read>, Declared)> {
    let bytes = file.open()?;
    let mut bytes: Box<dyn Read> =
        if file.is_packed { Box::new(Members(Some(GzDecoder::new(BufReader::new(bytes))))) } else { Box::new(bytes) };
    let mut start = Vec::new();
    bytes.by_ref().take(3).read_to_end(&mut start).at(&file.name)?;
    let marked = Encoding::for_bom(&start);
    start.drain(..marked.map_or(0, |(_, length)| length));
    let named = encoding(csv).at(&file.name)?.or(csv.encoding.as_ref().map(|_| UTF_8));
    let (declared, bytes) = (marked.map(|(found, _)| found).or(named), io::Cursor::new(start).chain(bytes));
    let text: Box<dyn Read> = match declared.filter(|found| *found != UTF_8) {
        None => Box::new(bytes),
        Some(found) => Box::new(Decoding {
            input: BufReader::with_capacity(BUFFER_BYTES, bytes),
            decoder: Some(found.new_decoder_without_bom_handling()),
            output: io::Cursor::default(),
        }),
    };
    Ok((text, Declared(declared)))
}

struct Decoding<R> {
    input: R,
    /// Gone once it has ended.
    decoder: Option<Decoder>,
    output: io::Cursor<Vec<u8>>,
}

impl<R: BufRead> Read for Decoding<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(decoder) = &mut self.decoder
            && self.output.fill_buf()?.is_empty()
        {
            let (bytes, text) = (self.input.fill_buf()?, self.output.get_mut());
            text.resize(1024, 0);
            let (outcome, read, written) = decoder.decode_to_utf8_without_replacement(bytes, text, bytes.is_empty());
            text.truncate(written);
            match outcome {
                DecoderResult::Malformed(..) => text.push(INVALID),
                DecoderResult::InputEmpty if bytes.is_empty() => self.decoder = None,
                DecoderResult::InputEmpty | DecoderResult::OutputFull => {}
            }
            self.input.consume(read);
            self.output.set_position(0);
        }
        self.output.read(buffer)
    }
}

/// The members of a gzip file, one after another. As for `gzip`, zeros may pad them to a block's size.
struct Members(Option<GzDecoder<BufReader<File>>>);

impl Read for Members {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = self.0.as_mut().filter(|_| !buffer.is_empty()) {
            if let count @ 1.. = member.read(buffer).map_err(not_whole)? {
                return Ok(count);
            }
            let rest = member.get_mut();
            while let zeros @ 1.. = rest.fill_buf()?.iter().take_while(|byte| **byte == 0).count() {
                rest.consume(zeros);
            }
            let has_more = !rest.fill_buf()?.is_empty();
            self.0 = self.0.take().filter(|_| has_more).map(|member| GzDecoder::new(member.into_inner()));
        }
        Ok(0)
    }
}

/// An error of the system's own is about the disk, and not about the file's bytes.
fn not_whole(error: io::Error) -> io::Error {
    match error.raw_os_error() {
        Some(_) => error,
        None => io::Error::other(format!("this is not a whole gzip file ({error}): it may be cut short or damaged")),
    }
}
