//! Folders of pictures, in which the name of a subfolder is the label of all below it.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use unicode_normalization::UnicodeNormalization;
use walkdir::{DirEntry, WalkDir};

use super::picture;
use crate::io::input::Input;
use crate::model::error::{Error, Result, counted};
use crate::model::records::shape::Shape;

/// The net's input is chosen from this many files, and is no longer than this on either side.
const SAMPLE: usize = 256;
const MAX_SIDE: usize = 64;

/// A file with one of these endings is taken for a picture, and is an error if it cannot be read.
/// Any other file is a picture if it starts as one.
const PICTURES: [&str; 10] =
    ["png", "jpg", "jpeg", "bmp", "gif", "webp", "tif", "tiff", "heic", "avif"];

#[derive(Clone)]
pub(crate) struct Entry {
    pub path: Arc<Path>,
    pub label: Option<Arc<str>>,
}

impl Entry {
    pub fn read(&self) -> Result<Vec<u8>> {
        std::fs::read(&self.path).map_err(unopened)
    }

    fn shape(&self) -> Result<Shape> {
        picture::shape(BufReader::new(File::open(&self.path).map_err(unopened)?))
    }
}

fn unopened(error: std::io::Error) -> Error {
    Error::io("read it", &error).remedy("check its permissions, or remove it")
}

#[derive(Default)]
struct Listing {
    pictures: Vec<Entry>,
    /// The files that are not pictures: their count, and the path of the first.
    others: Option<(usize, PathBuf)>,
    /// Whether files with other endings are left out unread.
    by_ending: bool,
}

impl Listing {
    fn of(input: &Input, folder: &Path) -> Result<Self> {
        let mut listing = Self { by_ending: input.pictures_by_ending, ..Self::default() };
        let is_visible = |entry: &DirEntry| !entry.file_name().as_encoded_bytes().starts_with(b".");
        let walk = WalkDir::new(folder).min_depth(1).follow_links(true).sort_by_file_name();
        for entry in walk.into_iter().filter_entry(is_visible) {
            let path = match entry {
                Ok(entry) if entry.file_type().is_dir() => continue,
                Ok(entry) => entry.into_path(),
                Err(error) if error.loop_ancestor().is_some() => continue,
                Err(error) => {
                    let path = error.path().unwrap_or(folder).to_owned();
                    if path.is_dir() {
                        let error = Error::io("list it", &error.into()).in_file(path.display());
                        return Err(error.remedy("check its permissions"));
                    }
                    // A broken link is reported as any file that cannot be read.
                    path
                }
            };
            listing.add(folder, path);
        }
        if listing.pictures.is_empty() {
            return Err(Error::data("this folder holds no PNG or JPEG files")
                .in_file(folder.display())
                .remedy(
                    "give a folder with a subfolder of images for each class, or name an array",
                ));
        }
        Ok(listing)
    }

    fn add(&mut self, folder: &Path, path: PathBuf) {
        let names: Vec<_> = path.strip_prefix(folder).unwrap_or(&path).iter().collect();
        if names.last().is_some_and(|name| name.as_encoded_bytes().starts_with(b".")) {
            return;
        }
        let class = names.first().filter(|_| names.len() > 1).map(|name| name.to_string_lossy());
        let label =
            class.map(|name| String::from_iter(name.replace(['\n', '\r'], " ").nfc()).into());
        let ending = path.extension().unwrap_or_default().to_ascii_lowercase();
        let is_named = ending.to_str().is_some_and(|ending| PICTURES.contains(&ending));
        if is_named || (!self.by_ending && starts_as_picture(&path)) {
            self.pictures.push(Entry { path: path.into(), label });
        } else {
            self.others.get_or_insert((0, path)).0 += 1;
        }
    }
}

fn starts_as_picture(path: &Path) -> bool {
    let mut magic = [0; 4];
    // Opening a named pipe would wait for its writer.
    path.is_file()
        && File::open(path).and_then(|mut file| file.read_exact(&mut magic)).is_ok()
        && picture::is_picture(&magic)
}

/// The pictures below a folder, in the order of their paths, less the hidden ones.
pub(crate) fn list(input: &Input, folder: &Path) -> Result<Vec<Entry>> {
    let Listing { pictures, others, .. } = Listing::of(input, folder)?;
    if let Some((count, first)) = others {
        let (count, first) = (counted(count, "file"), first.display());
        input.warn(|| {
            Error::data(format!("left out {count} not recognised as PNG or JPEG, such as {first}"))
        });
    }
    let is_chosen = |at| input.selection.as_ref().is_none_or(|own| own.records.contains(at));
    Ok(pictures.into_iter().zip(0..).filter(|own| is_chosen(own.1)).map(|own| own.0).collect())
}

/// A hash of the pictures' names within the folder, and of their sizes.
pub(crate) fn digest(input: &Input, folder: &Path) -> Result<u64> {
    Ok(Listing::of(input, folder)?.pictures.iter().fold(0, |hash, Entry { path, .. }| {
        let name = path.strip_prefix(folder).unwrap_or(path).as_os_str().as_encoded_bytes();
        let size = path.metadata().map_or(0, |metadata| metadata.len());
        xxhash_rust::xxh3::xxh3_64_with_seed(name, hash ^ size)
    }))
}

/// The median size of some of the pictures, shrunk if it is large; in colour if any of them is.
pub(crate) fn usual_shape(entries: &[Entry]) -> Result<Shape> {
    let measure =
        |entry: &Entry| entry.shape().map_err(|error| error.in_file(entry.path.display()));
    let sample = entries.iter().step_by(entries.len().div_ceil(SAMPLE));
    let mut shapes: Vec<_> = sample.filter_map(|entry| measure(entry).ok()).collect();
    if shapes.is_empty() {
        shapes.push(measure(&entries[0])?);
    }
    let sides = [0, 1].map(|axis| {
        shapes.sort_by_key(|shape| shape.sides()[axis]);
        shapes[shapes.len() / 2].sides()[axis]
    });
    let longer = sides[0].max(sides[1]).max(MAX_SIDE);
    let channels = shapes.iter().map(|shape| shape.channels).max().unwrap_or(1);
    Ok(Shape::new(sides.map(|side| (side * MAX_SIDE).div_ceil(longer).max(1)), channels))
}
