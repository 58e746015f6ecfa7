//! Convolutional nets, which put each image in a class.

pub(crate) mod conv;
pub(crate) mod dense;
pub(crate) mod frame;
pub(crate) mod loss;
pub(crate) mod model;
pub(crate) mod norm;
pub(crate) mod operation;
pub(crate) mod plan;
pub(crate) mod pool;
pub(crate) mod scaling;
pub(crate) mod scorer;
pub(crate) mod spec;
pub(crate) mod tiled;
pub(crate) mod tiling;
pub(crate) mod weights;
pub(crate) mod workspace;
