//! `aitken train cnn`, and the other commands on its models.

pub mod drawing;
mod images;
mod labels;
mod training;
