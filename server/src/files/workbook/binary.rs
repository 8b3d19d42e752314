//! What the workbook library keeps to itself of `.xls` and `.xlsb` files: number formats, and which cells are formulas.
//!
//! The records' numbers and layouts are those of [MS-XLS] and [MS-XLSB].

use std::collections::HashMap;
use std::io::{BufRead, Read};
use std::rc::Rc;

use super::archive::{Archive, Fault, attribute, elements, part};
use super::mask::{Mask, Masks};
use crate::files::folder::DataFile;

fn number(bytes: &[u8], at: usize, length: usize) -> u32 {
    bytes.iter().skip(at).take(length).rev().fold(0, |sum, byte| sum << 8 | u32::from(*byte))
}

fn text(bytes: &[u8], (at, length): (usize, u32), is_wide: bool) -> String {
    let units = bytes.get(at..).unwrap_or_default().chunks(1 + usize::from(is_wide)).take(length as usize);
    String::from_utf16_lossy(&units.map(|unit| number(unit, 0, 2) as u16).collect::<Vec<_>>())
}

#[derive(Default)]
struct Styles {
    formats: HashMap<u32, Rc<Mask>>,
    /// The format of each style.
    styles: Vec<u32>,
}

impl Styles {
    fn mask(&self, style: u32) -> Option<Rc<Mask>> {
        self.formats.get(self.styles.get(style as usize)?).cloned()
    }
}

#[derive(Default)]
pub struct Looks {
    pub masks: Masks,
    formulas: Vec<(u32, u32)>,
    /// Whether a formula has a result other than 0 or empty text, or the file names the program that calculated it.
    is_calculated: bool,
}

impl Looks {
    /// A program that doesn't calculate saves 0 or empty text for each formula.
    pub fn uncalculated(&self) -> &[(u32, u32)] {
        if self.is_calculated { &[] } else { &self.formulas }
    }

    fn add_formula(&mut self, at: (u32, u32), is_blank: bool) {
        self.formulas.push(at);
        self.is_calculated |= !is_blank;
    }
}

/// `sheet` is its position among all sheets.
pub fn xls_looks(file: &DataFile, sheet: usize) -> Result<Looks, Fault> {
    const BOF: u32 = 0x809;
    const EOF: u32 = 0xA;
    const BOUND_SHEET: u32 = 0x85;
    const FORMAT: u32 = 0x41E;
    const XF: u32 = 0xE0;
    const FORMULA: u32 = 0x6;
    const NUMBER: u32 = 0x203;
    const RK: u32 = 0x27E;
    const MUL_RK: u32 = 0xBD;
    const RECALC_ID: u32 = 0x1C1;
    const BIFF8: u32 = 0x600;
    const EMPTY_TEXT: [u8; 8] = [3, 0, 0, 0, 0, 0, 0xFF, 0xFF];

    let (mut container, mut bytes) = (cfb::open(file.local_path()?)?, Vec::new());
    let name = if container.exists("Workbook") { "Workbook" } else { "Book" };
    container.open_stream(name)?.read_to_end(&mut bytes)?;
    // Up to the end of the part that starts there. A chart is a part inside a sheet, after its cells.
    let records = |start: usize| {
        let mut rest = bytes.get(start..).unwrap_or_default();
        std::iter::from_fn(move || {
            let (kind, (record, after)) = (number(rest, 0, 2), rest.split_at_checked(4 + number(rest, 2, 2) as usize)?);
            rest = after;
            (kind != EOF).then_some((kind, &record[4..]))
        })
    };
    let (mut styles, mut starts, mut is_biff8, mut looks) = (Styles::default(), Vec::new(), true, Looks::default());
    for (kind, data) in records(0) {
        match kind {
            BOF => is_biff8 = number(data, 0, 2) == BIFF8,
            BOUND_SHEET => starts.push(number(data, 0, 4) as usize),
            RECALC_ID => looks.is_calculated = true,
            XF => styles.styles.push(number(data, 2, 2)),
            FORMAT => {
                let place = if is_biff8 { (5, number(data, 2, 2)) } else { (3, number(data, 2, 1)) };
                let format = text(data, place, is_biff8 && number(data, 4, 1) & 1 == 1);
                styles.formats.extend(Mask::parse(&format).map(|mask| (number(data, 0, 2), mask)));
            }
            _ => {}
        }
    }
    for (kind, data) in starts.get(sheet).into_iter().flat_map(|it| records(*it)) {
        if kind == FORMULA {
            let is_blank = data.get(6..14).is_some_and(|result| result == [0; 8] || result == EMPTY_TEXT);
            looks.add_formula((number(data, 0, 2), number(data, 2, 2)), is_blank);
        }
        let cells = match kind {
            FORMULA | NUMBER | RK => 1,
            MUL_RK => data.len().saturating_sub(6) / 6,
            _ => 0,
        };
        for cell in 0..cells {
            let at = (number(data, 0, 2), number(data, 2, 2) + cell as u32);
            looks.masks.extend(styles.mask(number(data, 4 + 6 * cell, 2)).map(|mask| (at, mask)));
        }
    }
    Ok(looks)
}

fn xlsb_records(archive: &mut Archive, ending: &str, mut take: impl FnMut(u32, &[u8])) -> Result<(), Fault> {
    let Some(mut input) = part(archive, ending)? else { return Ok(()) };
    // Seven bits of each byte count, and the eighth says that another follows.
    let varying = |input: &mut dyn Read| {
        let (mut sum, mut byte) = (0, [0]);
        for shift in [0, 7, 14, 21] {
            input.read_exact(&mut byte)?;
            sum |= u32::from(byte[0] & 0x7F) << shift;
            if byte[0] < 0x80 {
                break;
            }
        }
        std::io::Result::Ok(sum)
    };
    let mut data = Vec::new();
    while !input.fill_buf()?.is_empty() {
        let (kind, length) = (varying(&mut input)?, varying(&mut input)?);
        data.clear();
        input.by_ref().take(length.into()).read_to_end(&mut data)?;
        take(kind, &data);
    }
    Ok(())
}

pub fn xlsb_looks(archive: &mut Archive, sheet: &str) -> Result<Looks, Fault> {
    const ROW: u32 = 0;
    const FORMAT: u32 = 44;
    const XF: u32 = 47;
    const SHEET: u32 = 156;
    const CALC_PROP: u32 = 157;
    const BEGIN_CELL_XFS: u32 = 617;

    let (mut styles, mut looks) = (Styles::default(), Looks::default());
    xlsb_records(archive, "xl/styles.bin", |kind, data| match kind {
        FORMAT => {
            let mask = Mask::parse(&text(data, (6, number(data, 2, 4)), true));
            styles.formats.extend(mask.map(|mask| (number(data, 0, 2), mask)));
        }
        // Those before are the named styles'.
        BEGIN_CELL_XFS => styles.styles.clear(),
        XF => styles.styles.push(number(data, 2, 2)),
        _ => {}
    })?;
    let (mut id, mut target) = (None, None);
    xlsb_records(archive, "xl/workbook.bin", |kind, data| {
        looks.is_calculated |= kind == CALC_PROP && number(data, 0, 4) != 0;
        let length = number(data, 8, 4);
        let name_at = 12 + 2 * length as usize;
        if kind == SHEET && text(data, (name_at + 4, number(data, name_at, 4)), true) == sheet {
            id = Some(text(data, (12, length), true));
        }
    })?;
    elements(archive, "xl/_rels/workbook.bin.rels", "Relationship", |element| {
        target = target.take().or_else(|| attribute(element, "Target").filter(|_| attribute(element, "Id") == id));
    })?;
    if styles.formats.is_empty() && looks.is_calculated {
        return Ok(looks);
    }
    let (target, mut at) = (target.ok_or("its part can't be found")?, (0, u32::MAX));
    xlsb_records(archive, target.trim_start_matches('/'), |kind, data| {
        let style;
        (at, style) = match kind {
            ROW => return at = (number(data, 0, 4), u32::MAX),
            1..=11 => ((at.0, number(data, 0, 4)), number(data, 4, 3)),
            // A short record is for the next column.
            12..=18 => ((at.0, at.1.wrapping_add(1)), number(data, 0, 3)),
            _ => return,
        };
        // A formula's result is text, a number, true or false, or an error.
        match kind {
            8 => looks.add_formula(at, number(data, 8, 4) == 0),
            9 => looks.add_formula(at, data.get(8..16).is_some_and(|result| result == [0; 8])),
            10 | 11 => looks.add_formula(at, false),
            _ => {}
        }
        looks.masks.extend(styles.mask(style).map(|mask| (at, mask)));
    })?;
    Ok(looks)
}
