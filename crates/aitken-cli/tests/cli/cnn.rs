//! `aitken train cnn`, and the other commands on its models.

mod augment;
pub mod drawing;
mod images;
mod labels;
mod training;
