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

pub(crate) fn knob(name: &str, usual: f64) -> f64 {
    static ALL: std::sync::OnceLock<Vec<(String, f64)>> = std::sync::OnceLock::new();
    let all = ALL
        .get_or_init(|| std::env::vars().filter_map(|(k, v)| Some((k, v.parse().ok()?))).collect());
    all.iter().find(|p| p.0 == name).map_or(usual, |p| p.1)
}
