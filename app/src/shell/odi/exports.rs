//! Finds and reads the exports among the files and folders that were dropped or chosen.

use js_sys::{Array, Function, Promise};
use starwright_core::api::OdiFile;
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;
use web_sys::{DataTransfer, File};

#[wasm_bindgen]
extern "C" {
    type Item;
    #[wasm_bindgen(method, js_name = webkitGetAsEntry)]
    fn entry(this: &Item) -> Option<Entry>;

    /// A file or folder on the user's disk.
    #[derive(Clone, Debug, PartialEq)]
    pub type Entry;
    #[wasm_bindgen(method, getter)]
    fn name(this: &Entry) -> String;
    #[wasm_bindgen(method, getter, js_name = isDirectory)]
    fn is_folder(this: &Entry) -> bool;
    #[wasm_bindgen(method)]
    fn file(this: &Entry, found: &Function, failed: &Function);
    #[wasm_bindgen(method, js_name = createReader)]
    fn reader(this: &Entry) -> Reader;

    type Reader;
    #[wasm_bindgen(method, js_name = readEntries)]
    fn read(this: &Reader, found: &Function, failed: &Function);
}

#[derive(Clone, Debug, PartialEq)]
pub enum Dropped {
    File(File),
    Folder(Entry),
}

impl Dropped {
    pub fn name(&self) -> String {
        match self {
            Self::File(file) => file.name(),
            Self::Folder(folder) => folder.name(),
        }
    }
}

/// No data file has these endings. Tools for version control name an export after its class, as in `12.SnpPop`.
pub fn is_export(name: &str) -> bool {
    let ending = name.rsplit_once('.').map(|(_, ending)| ending.to_ascii_lowercase()).unwrap_or_default();
    ending == "xml" || ending == "zip" || ending.starts_with("snp")
}

/// A browser gives them only during the drop's event.
pub fn folders_in(transfer: &DataTransfer) -> Vec<Dropped> {
    let items = transfer.items();
    let entries = (0..items.length()).filter_map(|at| items.get(at)?.unchecked_into::<Item>().entry());
    entries.filter(Entry::is_folder).map(Dropped::Folder).collect()
}

async fn answer(name: &str, ask: impl Fn(&Function, &Function)) -> Result<JsValue, String> {
    let promise = Promise::new(&mut |found, failed| ask(&found, &failed));
    JsFuture::from(promise).await.map_err(|_| format!("{name} can't be read."))
}

/// Its exports and folders, apart from hidden ones.
async fn content(folder: &Entry) -> Result<Vec<Dropped>, String> {
    let (reader, mut content) = (folder.reader(), Vec::new());
    loop {
        let batch: Array = answer(&folder.name(), |found, failed| reader.read(found, failed)).await?.unchecked_into();
        if batch.length() == 0 {
            return Ok(content);
        }
        for entry in batch.iter().map(JsCast::unchecked_into::<Entry>).filter(|it| !it.name().starts_with('.')) {
            if entry.is_folder() {
                content.push(Dropped::Folder(entry));
            } else if is_export(&entry.name()) {
                let file = answer(&entry.name(), |found, failed| entry.file(found, failed)).await?;
                content.push(Dropped::File(file.unchecked_into()));
            }
        }
    }
}

pub async fn read(mut open: Vec<Dropped>) -> Result<Vec<OdiFile>, String> {
    let mut files = Vec::new();
    while let Some(next) = open.pop() {
        match next {
            Dropped::File(file) => files.push(file),
            Dropped::Folder(folder) => open.extend(content(&folder).await?),
        }
    }
    if files.is_empty() {
        return Err("The folder has no export of ODI's. To add data files, drop the files themselves.".to_owned());
    }
    if files.iter().map(|it| it.size()).sum::<f64>() > OdiFile::MAX_BYTES as f64 {
        let most = OdiFile::MAX_BYTES >> 20;
        return Err(format!(
            "The designer takes {most} MB of exports at once. Zip them, or use `starwright import odi`."
        ));
    }
    files.sort_by_key(File::name);
    let mut read = Vec::new();
    for file in files.into_iter().map(gloo::file::File::from) {
        let bytes = gloo_file::futures::read_as_bytes(&file).await;
        read.push(OdiFile::new(
            file.name(),
            &bytes.map_err(|error| format!("{} can't be read: {error}", file.name()))?,
        ));
    }
    Ok(read)
}
