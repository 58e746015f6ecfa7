//! What every kind of layer does.

use super::conv::ConvScratch;
use super::dense::{Dense, Records};
use super::norm::{NormScratch, Statistics};
use super::tiled::TiledScratch;
use crate::model::kernels::Matrix;
use crate::model::params::Params;

/// The images that go through the layers together, and what the layers read besides.
pub(crate) struct Group<'a> {
    pub tables: &'a [Params],
    /// Those of each normalisation. Without them, the group is normalised by its own.
    pub statistics: Option<&'a [Statistics]>,
    pub records: Records<'a>,
}

impl Group<'_> {
    pub fn images(&self) -> usize {
        self.records.images()
    }
}

/// What one thread keeps for one layer. A layer uses only the part of its kind.
#[derive(Default)]
pub(crate) struct Scratch {
    pub conv: ConvScratch,
    pub tiled: TiledScratch,
    pub norm: NormScratch,
    /// The taps that a pool chose.
    pub chosen: Matrix,
}

/// One layer's part of the backward pass.
pub(crate) struct Backward<'a> {
    /// The input of the last forward pass, and the error of its output.
    pub input: &'a [f32],
    pub error: &'a [f32],
    /// The gradients of the shard, side by side. `fresh` ones hold nothing yet.
    pub sums: &'a mut [f32],
    pub fresh: bool,
    /// A buffer for the error of the input, and whether a lower layer needs that.
    pub lower_error: &'a mut [f32],
    pub goes_on: bool,
}

/// A layer without its activation. Its buffers of maps have the slack that kernels need.
pub(crate) trait Operation: Send + Sync {
    /// Lays the weights out for its kernels. This comes between any change of the weights and a
    /// pass. With `goes_on`, the error of the input will be asked for.
    fn see_weights(&self, _tables: &[Params], _: &mut Scratch, _goes_on: bool) {}

    fn forward(&self, group: &mut Group, input: &[f32], scratch: &mut Scratch, out: &mut [f32]);

    fn backward(&self, group: &mut Group, scratch: &mut Scratch, pass: Backward);

    /// Subtracts from each map's gradient its mean over the taps.
    fn centre(&self, _gradient: &mut [f32], _spare: &mut Matrix) {}

    /// The layer, if its gradient comes from the records and not from the shards' sums.
    fn as_dense(&self) -> Option<&Dense> {
        None
    }
}
