//! `aitken train cnn`, and the other commands on its models.

mod drawing;
mod images;
mod training;
