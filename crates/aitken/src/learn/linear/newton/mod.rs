//! Newton's method by blocks, which reaches the batch optimum of a table in one read.
//!
//! Rows are held until they fill a `block`. The `solver` then finds the weights that minimise the
//! block's loss, plus the `summary` of all earlier rows, plus the `penalty`. The block's loss is
//! replaced by its parabola at those weights, which is added to the summary, and the rows are
//! dropped. For the squared loss nothing is lost that way.
//!
//! With `--shuffle off` no row is held: each is added to the summary as it comes (`online`), and
//! the summary alone is solved from time to time.

mod block;
mod boosting;
mod curvature;
mod engine;
mod eviction;
mod folds;
mod held_out;
mod hessian;
mod limits;
mod loss;
mod merge;
mod moments;
mod noise;
mod online;
mod penalty;
mod problem;
mod publish;
mod quantile;
mod sampling;
mod secant;
mod solver;
mod summary;
mod symmetric;
mod update;

pub(crate) use boosting::{TreeShard, merge_trees};
pub(crate) use engine::{Newton, check_fit};
pub(crate) use merge::{Alignment, merge_summaries};
