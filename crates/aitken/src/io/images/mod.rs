//! Images, from arrays, from folders of pictures, and from single pictures.

pub(crate) mod chunk;
pub(crate) mod folder;
pub(crate) mod picture;
pub(crate) mod reader;
mod splits;
pub(crate) mod thumbnail;
