//! `--nonlinear`: boosted trees on what the linear scores leave.
//!
//! The linear weights learn without regard to the trees. The trees are grown on the first block, if a
//! `trial` on held-out rows shows that they help, and every later row `refine`s their leaves. A
//! `sample` of the run's rows is kept, and the trees are grown anew on it while it is still growing,
//! or if the later rows prove to be unlike the first. A resumed run leaves the splits of the earlier
//! runs as they are, and may add trees of its own.

mod booster;
mod columns;
mod examples;
mod grow;
mod hint;
mod merge;
mod pairs;
mod refine;
mod rounds;
mod sample;
mod search;
mod slopes;
mod split;
mod task;
mod trial;

pub(super) use booster::Booster;
pub(super) use hint::hint;
pub(crate) use merge::{TreeShard, merge_trees};
